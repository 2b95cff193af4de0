//! Checkpoints, with the `serde` feature.

use proptest::prelude::*;
use proptest::sample::select;
use streamsig::{History, LiveBank, RunningSignature, Stamp, Transform};

use crate::cases::{assert_close, case, seeded};

/// As release 0.2 wrote it. It must open in every later one.
const FORMAT_1: &str = r#"{"format":1,
    "transform":{"channels":1,"depth":2,"embeddings":["Basepoint"],"basis":null,"words":null},
    "history":"All",
    "state":{"points":[1.0,4.0],"stamps":[{"Nanos":5},{"Nanos":9}],"timed":true,
             "recent":[3.0,4.5],"sums":[7.0]}}"#;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_resumed_stream_carries_on(
        case in case(1, 20),
        history in select(&[History::All, History::Points(7), History::Duration(5.5)]),
    ) {
        let transform = case.transforms().next().unwrap();
        let Ok(mut running) = RunningSignature::new(transform, history) else { return Ok(()) };
        for point in case.values.chunks(case.channels) {
            let checkpoint = serde_json::to_string(&running).unwrap();
            let mut resumed: RunningSignature = serde_json::from_str(&checkpoint).unwrap();
            running.push(point, Stamp::None).unwrap();
            resumed.push(point, Stamp::None).unwrap();
            assert_close(resumed.value().unwrap(), running.value().unwrap(), 1e-9);
        }
    }
}

#[test]
fn an_old_checkpoint_opens_and_a_newer_or_damaged_one_is_refused() {
    let open = |text: &str| serde_json::from_str::<RunningSignature>(text);
    assert_eq!(open(FORMAT_1).unwrap().value().unwrap(), [4.0, 8.0]);
    for (from, to, message) in [
        (r#""format":1"#, r#""format":99"#, "upgrade"),
        (r#""depth":2"#, r#""depth":0"#, "depth must be"),
        ("[3.0,4.5]", "[3.0]", "has length 1"),
    ] {
        assert!(open(&FORMAT_1.replace(from, to)).unwrap_err().to_string().contains(message));
    }
}

#[test]
fn a_resumed_bank_carries_on() {
    let histories = [History::Duration(2.5), History::Fading(3.0)];
    let mut bank = LiveBank::new(Transform::signature(1, 2).unwrap(), &histories).unwrap();
    let keys = ["a", "b"].map(String::from);
    for tick in 0..20 {
        let mut resumed: LiveBank<String> =
            serde_json::from_str(&serde_json::to_string(&bank).unwrap()).unwrap();
        let [got, want] = [&mut resumed, &mut bank].map(|bank| {
            let (mut rows, mut coverage, now) =
                ([0.0; 8], [Default::default(); 4], Stamp::Whole(tick / 2));
            bank.update(&keys, &[(tick * tick % 7) as f64, tick as f64], |_| now).unwrap();
            bank.read(&keys, |_| Some(now), &mut rows, &mut coverage).unwrap();
            (rows, coverage)
        });
        assert_close(&got.0, &want.0, 1e-12);
        assert_eq!(got.1, want.1);
    }
}
