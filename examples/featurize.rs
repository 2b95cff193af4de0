//! Featurizes simulated streams of unequal length: `cargo run --release --example featurize`.

use streamsig::{Embedding, Result, Streams, Transform, words};

fn main() -> Result<()> {
    // One buffer holds every stream. Each point is a price and a volume.
    let (mut values, mut offsets) = (Vec::new(), vec![0]);
    for stream in 0..10_000 {
        for point in 0..5 + stream % 40 {
            let phase = f64::from(stream + point) / 4.0;
            values.extend([phase.sin(), phase.cos()]);
        }
        offsets.push(values.len() / 2);
    }
    let streams = Streams::ragged(&values, &offsets, 2)?;

    let time = Embedding::Time { normalize: true };
    let transform = Transform::builder(2, 2).embed([time]).build()?;
    let rows = transform.compute(&streams)?;

    println!("{} streams, with {} features each. The first:", streams.len(), transform.width());
    for (word, value) in words(3, 2)?.iter().zip(&rows) {
        let letters: Vec<_> = word.iter().map(|&c| ["time", "price", "volume"][c]).collect();
        println!("{value:9.4}  S({})", letters.join(","));
    }
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
