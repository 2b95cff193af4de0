//! One short stream, by Horner's rule on its whole tensor.

use super::Call;
use crate::algebra::space::Space;
use crate::algebra::tensor::Side;
use crate::algebra::unrolled::Unrolled;
use crate::engine::scratch::carve;
use crate::engine::walk::tile::Extent;
use crate::error::{Result, zeros};
use crate::simd::{Real, with_simd};
use crate::streams::Stream;
use crate::streams::pattern::Part;

/// The steps that share one pass over a whole tensor's top level.
const HORNER_BLOCK: usize = 4;

impl<T: Real> Call<'_, T> {
    /// Runs backwards through the stream, because attaching at the front vectorizes best.
    pub(super) fn horner(&self, extent: Extent, stream: Stream<T>) -> Result<Vec<f64>> {
        let (engine, pattern) = (self.engine, &self.engine.chain.last);
        let (space, columns, channels) = (engine.space(), pattern.columns, pattern.channels());
        let spare = engine.assembler().scratch().max(space.segment_scratch(HORNER_BLOCK));
        let lengths = [columns + 1, columns + 1, HORNER_BLOCK * channels + 1, spare];
        // The scratch follows the tensor, so that a small call allocates once.
        let mut buffer = zeros(space.width() + lengths.iter().sum::<usize>())?;
        let (tensor, scratch) = buffer.split_at_mut(space.width());
        let [first, last, block, scratch] = carve(scratch, lengths);
        let unrolled = match space {
            Space::All(shape) if Unrolled::suits_streams(shape) => {
                Unrolled::of(engine.level, space)
            }
            _ => None,
        };
        with_simd!(engine.level, simd => {
            let mut waiting = 0;
            for step in (0..stream.points - 1).rev() {
                // A plain step goes straight to the block, whose last has room for the clock's.
                let raw = if pattern.is_plain() { &mut block[waiting * channels..] } else { &mut *first };
                pattern.increments_at(&stream, step, |column, value| raw[column] = value);
                for index in (0..pattern.steps(Part::Body)).rev() {
                    if !pattern.is_plain() {
                        pattern.step(simd, (Part::Body, index), first, &mut block[waiting * channels..]);
                    }
                    waiting = (waiting + 1) % HORNER_BLOCK;
                    if waiting == 0 {
                        self.control.check()?;
                        match &unrolled {
                            Some(unrolled) => (unrolled.prepend)(&block[..HORNER_BLOCK * channels], tensor),
                            None => space.attach_segments::<_, _, HORNER_BLOCK>(simd, Side::Front, tensor, block, scratch),
                        }
                    }
                }
            }
            let rest = &block[..waiting * channels];
            match &unrolled {
                Some(unrolled) => (unrolled.prepend)(rest, tensor),
                None => for step in rest.chunks_exact(channels) {
                    space.attach_segments::<_, _, 1>(simd, Side::Front, tensor, step, scratch);
                },
            }
            Ok(())
        })?;
        if extent == Extent::Whole && engine.assembler().finishes() {
            for column in 0..=columns {
                first[column] = pattern.end_value(&stream, Part::Head, column);
                last[column] = pattern.end_value(&stream, Part::Tail, column);
            }
            engine.finish([first, last], tensor, scratch);
        }
        buffer.truncate(space.width());
        Ok(buffer)
    }
}
