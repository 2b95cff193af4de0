//! Follows the last minute of simulated ticks: `cargo run --release --example tick_handler`.

use streamsig::{Basis, Embedding, History, Result, RunningSignature, Stamp, Transform};

fn main() -> Result<()> {
    let lead_lag = Embedding::LeadLag { lag: None };
    let transform = Transform::builder(1, 2).embed([lead_lag]).log(Basis::Lyndon).build()?;
    let mut last_minute = RunningSignature::new(transform, History::Duration(60.0))?;

    for second in 0..=300 {
        let price = if second == 100 { f64::NAN } else { 100.0 + (second as f64 / 7.0).sin() };
        // A refused tick changes nothing, so the handler can carry on.
        if let Err(error) = last_minute.push(&[price], Stamp::Nanos(second * 1_000_000_000)) {
            println!("{second:3} s: skipped, since {error}");
        } else if second % 60 == 0 {
            // The area between the lead and the lag is half the quadratic variation.
            let row = last_minute.value()?;
            println!("{second:3} s: move {:+.3}, realized variance {:.3}", row[0], 2.0 * row[2]);
        }
    }
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
