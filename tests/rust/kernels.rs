//! Kernels, against signatures and against differences of their own values.

use streamsig::{Error, Kernel, SimdLevel, Statistic, Streams, Transform};

const OFFSETS: [usize; 6] = [0, 30, 31, 38, 40, 66];

fn points() -> Vec<f64> {
    (0..2 * OFFSETS[5]).map(|i| 0.3 * (f64::from(i as u32).powi(2) / 40.0).sin()).collect()
}

#[test]
fn a_gram_matrix_is_that_of_deep_signatures_at_every_level() -> Result<(), Error> {
    let points = points();
    let streams = Streams::ragged(&points, &OFFSETS, 2)?;
    let transform = Transform::signature(2, 10)?;
    let rows = transform.compute(&streams)?;
    let rows: Vec<_> = rows.chunks(transform.width()).collect();
    for level in SimdLevel::available() {
        for (builder, tolerance) in
            [(Kernel::builder(2), 1e-6), (Kernel::builder(2).depth(10), 1e-12)]
        {
            let gram = builder.simd(level).build()?.gram(&streams, None)?;
            for (at, value) in gram.iter().enumerate() {
                let products = rows[at / 5].iter().zip(rows[at % 5]).map(|(a, b)| a * b);
                assert!((value - 1.0 - products.sum::<f64>()).abs() < tolerance, "{level:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn the_gradient_of_the_mmd_is_its_slope() -> Result<(), Error> {
    let kernel = Kernel::builder(2).bandwidth(0.5).normalize(true).tolerance(1e-10).build()?;
    let (points, other) = (points(), [0.0f64, 0.1, 0.4, 0.2, -0.3, 0.0, 0.1, 0.5]);
    let (x, y) = (Streams::ragged(&points, &OFFSETS, 2)?, Streams::equal(&other, 2, 2)?);
    let [of_x, of_y] = kernel.vjp(Statistic::Mmd, &x, Some(&y), &[1.0])?;
    assert_eq!((of_x.len(), of_y.len()), (points.len(), other.len()));
    for at in [0, 49, 77, points.len() - 1] {
        let moved = |step: f64| {
            let mut points = points.clone();
            points[at] += step;
            kernel.mmd(&Streams::ragged(&points, &OFFSETS, 2)?, &y)
        };
        assert!(((moved(1e-5)? - moved(-1e-5)?) / 2e-5 - of_x[at]).abs() < 1e-7);
    }
    Ok(())
}

#[test]
fn unfit_arguments_are_errors() -> Result<(), Error> {
    let (kernel, points) = (Kernel::builder(2).build()?, points());
    let (x, one) = (Streams::ragged(&points, &OFFSETS, 2)?, Streams::single(&points, 2)?);
    assert!(kernel.paired(&x, &one).is_err());
    assert!(kernel.mmd(&x, &one).is_err());
    assert!(kernel.score(&x, &Streams::single(&points, 1)?).is_err());
    assert!(kernel.vjp(Statistic::Score, &x, None, &[1.0]).is_err());
    assert!(kernel.vjp(Statistic::Gram, &x, None, &[1.0]).is_err());
    assert!(Kernel::builder(2).tolerance(f64::NAN).build().is_err());
    Ok(())
}
