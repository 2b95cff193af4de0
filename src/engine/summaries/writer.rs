//! From finished summaries to rows. Logarithms are taken eight at a time.

use super::Workspace;
use crate::algebra::program::{Program, Slot, in_order};
use crate::algebra::{convert, narrow_into};
use crate::control::Control;
use crate::engine::scratch::Scratch;
use crate::engine::walk::store::{gather, store};
use crate::engine::{Engine, Output};
use crate::error::{Error, Result, zeros};
use crate::simd::{LANES, Lanes, Real};

/// Fill [`Self::summary`], call [`Self::write`], and at the end call [`Self::flush`].
pub(crate) struct Writer<'a, 'o, O> {
    engine: &'a Engine,
    readout: &'a Program,
    /// The length of a summary, of its tensor, and of its roots.
    sizes: [usize; 3],
    /// One summary for each waiting row, and the next.
    summaries: Vec<f64>,
    /// The readout's slots, and those of its inputs.
    in_lanes: Option<(Scratch, Vec<Slot>)>,
    waiting: usize,
    rows: [&'o mut [O]; LANES],
    streams: [usize; LANES],
}

impl<'a, 'o, O: Real> Writer<'a, 'o, O> {
    pub fn new(engine: &'a Engine, work: &Workspace, control: Control) -> Result<Self> {
        let readout = engine.readout(control)?;
        let slots = readout.slots;
        let uses_lanes = matches!(engine.output, Output::Log(..)) && engine.costs.lanes_fit;
        Ok(Self {
            engine,
            readout,
            sizes: [work.size, work.width, work.squares],
            summaries: zeros(if uses_lanes { LANES * work.size } else { slots.max(work.size) })?,
            in_lanes: if uses_lanes {
                Some((Scratch::new(slots)?, in_order(work.width)?))
            } else {
                None
            },
            waiting: 0,
            rows: Default::default(),
            streams: [0; LANES],
        })
    }

    /// Where the next finished summary goes.
    #[inline]
    pub fn summary(&mut self) -> &mut [f64] {
        &mut self.summaries[self.waiting * self.sizes[0]..][..self.sizes[0]]
    }

    /// Writes that summary's row, now or soon. What `row` has beyond the features gets the roots.
    #[inline]
    pub fn write(&mut self, stream: usize, row: &'o mut [O]) -> Result<()> {
        let [_, width, squares] = self.sizes;
        let (row, scales) = row.split_at_mut(self.engine.width);
        let roots = &self.summary()[width..][..squares];
        let mut finite = roots.iter().all(|root| root.is_finite());
        finite &= narrow_into(roots.iter().copied(), scales);
        if self.in_lanes.is_some() && finite {
            (self.rows[self.waiting], self.streams[self.waiting]) = (row, stream);
            self.waiting += 1;
            return if self.waiting == LANES { self.flush() } else { Ok(()) };
        }
        finite = finite
            && match self.engine.output {
                Output::Signature(_) => convert(self.engine.level, &self.summaries[..width], row),
                _ => self.engine.read(self.readout, &mut self.summaries, row),
            };
        if finite { Ok(()) } else { Err(Error::Overflow { stream }) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let (count, [size, width, _]) = (std::mem::take(&mut self.waiting), self.sizes);
        let Some((slots, inputs)) = self.in_lanes.as_mut().filter(|_| count > 0) else {
            return Ok(());
        };
        let (level, readout) = (self.engine.level, self.readout);
        let tensors: [_; LANES] =
            std::array::from_fn(|lane| &self.summaries[lane * size..][..width]);
        slots[..width].fill(Lanes::ZERO);
        gather(level, &tensors[..count], inputs, slots);
        readout.run(level, slots);
        match store(level, slots, &readout.columns, &mut self.rows[..count]) {
            Some(lane) => Err(Error::Overflow { stream: self.streams[lane] }),
            None => Ok(()),
        }
    }
}
