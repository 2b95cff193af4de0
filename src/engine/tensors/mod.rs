//! Operations on one stream's whole tensor, for streams that go alone, running signatures and gradients.

pub(crate) mod assembler;

use crate::algebra::narrow_into;
use crate::algebra::program::Program;
use crate::algebra::tensor::Side;
use crate::engine::Engine;
use crate::simd::{Real, with_simd};
use crate::streams::pattern::Part;
use assembler::Assembler;

impl Engine {
    pub(crate) fn assembler(&self) -> Assembler<'_> {
        Assembler { pattern: &self.chain.last, space: self.space() }
    }

    pub(crate) fn product(&self, factors: (&[f64], &[f64]), out: &mut [f64]) {
        self.space().product(self.level, factors, out);
    }

    pub(crate) fn product_back(
        &self,
        factors: (&[f64], &[f64]),
        cotangent: &[f64],
        out: (&mut [f64], &mut [f64]),
    ) {
        with_simd!(self.level, _simd => self.space().product_back(factors, cotangent, out));
    }

    /// The adjoint of [`Self::read`]: the front of `out` gets the cotangent of the tensor.
    pub(crate) fn read_back<C: Real>(
        &self,
        readout: &Program,
        slots: &mut [f64],
        cotangent: &[C],
        out: &mut [f64],
    ) {
        readout.run(self.level, slots);
        out.fill(0.0);
        for (&slot, cotangent) in readout.columns.iter().zip(cotangent) {
            out[slot as usize] += cotangent.widen();
        }
        readout.run_back(self.level, slots, out);
    }

    /// [`Assembler::attach`] for one stream.
    pub(crate) fn attach(
        &self,
        at: (Side, Part),
        columns: &[f64],
        to: &mut [f64],
        scratch: &mut [f64],
    ) {
        let assembler = self.assembler();
        with_simd!(self.level, simd => assembler.attach(simd, at, columns, to, scratch));
    }

    /// [`Assembler::finish`] for one stream.
    pub(crate) fn finish(&self, ends: [&[f64]; 2], tensor: &mut [f64], scratch: &mut [f64]) {
        let assembler = self.assembler();
        with_simd!(self.level, simd => assembler.finish(simd, ends, tensor, scratch));
    }

    /// Writes the row of the tensor at the front of `slots`, and says whether it is finite.
    pub(crate) fn read<O: Real>(
        &self,
        readout: &Program,
        slots: &mut [f64],
        row: &mut [O],
    ) -> bool {
        readout.run(self.level, slots);
        narrow_into(readout.columns.iter().map(|&slot| slots[slot as usize]), row)
    }
}
