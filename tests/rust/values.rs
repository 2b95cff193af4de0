//! What the public values tell of themselves, and their clones.

use proptest::prelude::*;
use streamsig::{Embedding, History, RunningSignature, Stamp, Streams, Transform};

use crate::cases::{BASES, Columns, case, seeded};
use crate::reference::{lyndon_words, words};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_transform_tells_its_settings_and_columns(case in case(1, 2)) {
        let transform = case.transforms().next().unwrap().clone();
        let letters = case.embedded(case.slices(None)[0])[0].len();
        let told = (transform.channels(), transform.embedded_channels(), transform.depth());
        assert_eq!(told, (case.channels, letters, case.depth));
        let want = match case.columns {
            Columns::Words(chosen) => chosen,
            Columns::Log(basis) if BASES[..2].contains(&basis) => lyndon_words(letters, case.depth),
            _ => words(letters, case.depth),
        };
        assert_eq!(transform.column_words(), want);
    }
}

#[test]
fn a_cloned_running_signature_goes_its_own_way() {
    let transform = Transform::signature(1, 1).unwrap();
    let mut running = RunningSignature::new(transform, History::Points(3)).unwrap();
    running.extend(&[1.0, 2.0, 4.0, 8.0], |_| Stamp::None).unwrap();
    let mut what_if = running.clone();
    what_if.push(&[20.0], Stamp::None).unwrap();
    assert_eq!((running.value().unwrap(), what_if.value().unwrap()), (&[6.0][..], &[16.0][..]));
}

#[test]
fn messages_name_the_crates_own_arguments() {
    let transform = Transform::signature(1, 1).unwrap();
    let late_sum = Transform::builder(1, 1).embed([Embedding::Basepoint, Embedding::CumSum]);
    let none = Streams::equal(&[0.0; 0], 1, 1).unwrap();
    let errors = [
        ("History::Points ", RunningSignature::new(transform.clone(), History::Points(0)).err()),
        ("transform ", RunningSignature::new(late_sum.build().unwrap(), History::All).err()),
        ("streams ", transform.mean_vjp(&none, None, &[1.0], &mut []).err()),
    ];
    for (name, error) in errors {
        assert!(error.as_ref().unwrap().to_string().starts_with(name), "{error:?}");
    }
}
