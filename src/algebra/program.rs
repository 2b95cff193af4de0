//! Straight-line programs of sums and products over numbered slots.
//!
//! Completion, logarithms and changes of basis are all such programs, so they share one
//! interpreter and one adjoint.

use std::ops::Range;

use fearless_simd::Simd;

use crate::control::Control;
use crate::error::{Result, reserve, with_capacity};
use crate::simd::{Lane, SimdLevel, with_simd};

pub(crate) type Slot = u32;

/// Rules are reordered among this many neighbors, which keeps their slots in cache.
const NEIGHBORHOOD: usize = 1024;

/// What a call adds to its cycles for building a program of so many terms, which it may have to do.
/// A short build is left out, since it happens only once and there is no need to watch it.
pub(crate) fn building_cycles(terms: f64) -> f64 {
    if terms > 4e6 { 200.0 * terms } else { 0.0 }
}

/// The slots `0..count`.
pub(crate) fn in_order(count: usize) -> Result<Vec<Slot>> {
    let mut slots = with_capacity(count)?;
    slots.extend(0..count as Slot);
    Ok(slots)
}

/// `scale * (sum of products) + sum of weighted terms`
pub(crate) struct Rule<'a> {
    pub scale: f64,
    pub products: &'a [[Slot; 2]],
    pub terms: &'a [(Slot, f64)],
}

impl<'a> Rule<'a> {
    pub fn linear(terms: &'a [(Slot, f64)]) -> Self {
        Self { scale: 0.0, products: &[], terms }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    products: usize,
    terms: usize,
}

impl Form {
    /// A rule's slots are its factors and its terms. It fills the slot after that of the rule
    /// before, so that no load has to wait to learn where a store goes.
    #[inline(always)]
    fn slots(self) -> usize {
        2 * self.products + self.terms
    }

    /// A rule's weights are its scale and those of its terms.
    #[inline(always)]
    fn weights(self) -> usize {
        1 + self.terms
    }
}

#[derive(Debug, Default)]
struct Rules {
    /// Runs of rules of one form, so that the interpreter's branches are predictable.
    runs: Vec<(Form, usize)>,
    slots: Vec<Slot>,
    weights: Vec<f64>,
}

impl Rules {
    fn count_in(&mut self, form: Form) {
        match self.runs.last_mut() {
            Some((last, count)) if *last == form => *count += 1,
            _ => self.runs.push((form, 1)),
        }
    }
}

struct Waiting {
    name: Slot,
    /// The longest chain of waiting rules that this one needs.
    stage: usize,
    form: Form,
    first_slot: usize,
    first_weight: usize,
}

pub(crate) struct Builder<'a> {
    pub control: Control<'a>,
    inputs: usize,
    next: usize,
    done: Rules,
    /// The slot that each finished rule really fills, in the order in which they were added.
    places: Vec<Slot>,
    waiting: Vec<Waiting>,
    slots: Vec<Slot>,
    weights: Vec<f64>,
}

impl<'a> Builder<'a> {
    /// The caller fills slots `0..inputs` before each run.
    pub fn new(inputs: usize, control: Control<'a>) -> Self {
        let (done, waiting) = (Rules::default(), Vec::new());
        Self {
            control,
            inputs,
            next: inputs,
            done,
            places: Vec::new(),
            waiting,
            slots: Vec::new(),
            weights: Vec::new(),
        }
    }

    /// Adds a rule over earlier slots, and returns a slot that stands for its result in later
    /// rules and in [`Self::finish`].
    pub fn push(&mut self, rule: Rule) -> Result<Slot> {
        let (target, first_slot) = (self.next as Slot, self.slots.len());
        self.slots.extend(rule.products.as_flattened());
        self.slots.extend(rule.terms.iter().map(|term| term.0));
        let first_waiting = self.next - self.waiting.len();
        let stage = self.slots[first_slot..]
            .iter()
            .filter_map(|&slot| (slot as usize).checked_sub(first_waiting))
            .map(|needed| self.waiting[needed].stage + 1)
            .max()
            .unwrap_or(0);
        let form = Form { products: rule.products.len(), terms: rule.terms.len() };
        self.waiting.push(Waiting {
            name: target,
            stage,
            form,
            first_slot,
            first_weight: self.weights.len(),
        });
        self.weights.push(rule.scale);
        self.weights.extend(rule.terms.iter().map(|term| term.1));
        self.next += 1;
        if self.waiting.len() == NEIGHBORHOOD {
            self.flush()?;
        }
        Ok(target)
    }

    /// Orders the waiting rules so that neighbors are independent and of one form.
    fn flush(&mut self) -> Result<()> {
        self.control.check()?;
        reserve(&mut self.done.runs, self.waiting.len())?;
        reserve(&mut self.done.slots, self.slots.len())?;
        reserve(&mut self.done.weights, self.weights.len())?;
        self.waiting.sort_by_key(|rule| (rule.stage, rule.form));
        let first = self.inputs + self.places.len();
        reserve(&mut self.places, self.waiting.len())?;
        self.places.resize(self.next - self.inputs, 0);
        for (place, rule) in (first as Slot..).zip(std::mem::take(&mut self.waiting)) {
            let Waiting { name, form, first_slot, first_weight, .. } = rule;
            self.places[name as usize - self.inputs] = place;
            self.done.count_in(form);
            for at in first_slot..first_slot + form.slots() {
                self.done.slots.push(self.place(self.slots[at]));
            }
            self.done.weights.extend(&self.weights[first_weight..][..form.weights()]);
        }
        self.slots.clear();
        self.weights.clear();
        Ok(())
    }

    fn place(&self, slot: Slot) -> Slot {
        *self.places.get((slot as usize).wrapping_sub(self.inputs)).unwrap_or(&slot)
    }

    pub fn finish(mut self, mut columns: Vec<Slot>) -> Result<Program> {
        self.flush()?;
        columns.iter_mut().for_each(|slot| *slot = self.place(*slot));
        Ok(Program { inputs: self.inputs, slots: self.next, columns, rules: self.done })
    }
}

/// Evaluates `$body` with `$form` as a constant if it is a common one, so that its loops unroll.
macro_rules! with_form {
    ($form:ident => $body:expr) => {
        with_form!($form => $body; (1, 1) (1, 2) (1, 3) (1, 4) (1, 5) (2, 1) (3, 1) (4, 1) (0, 2) (0, 3))
    };
    ($form:ident => $body:expr; $(($products:literal, $terms:literal))*) => {
        match $form {
            $(Form { products: $products, terms: $terms } => {
                let $form = Form { products: $products, terms: $terms };
                $body
            })*
            _ => $body,
        }
    };
}

#[derive(Debug)]
pub(crate) struct Program {
    pub inputs: usize,
    pub slots: usize,
    /// The slot of each column of the result.
    pub columns: Vec<Slot>,
    rules: Rules,
}

impl Program {
    /// A program that only picks columns.
    pub fn pick(inputs: usize, columns: Vec<Slot>) -> Self {
        Self { inputs, slots: inputs, columns, rules: Rules::default() }
    }

    /// Fills the slots after the inputs.
    pub fn run<L: Lane>(&self, level: SimdLevel, values: &mut [L]) {
        if self.slots > self.inputs {
            with_simd!(level, simd => self.interpret(simd, values));
        }
    }

    #[inline(always)]
    fn interpret<S: Simd, L: Lane>(&self, simd: S, values: &mut [L]) {
        let (mut slots, mut weights) = (&self.rules.slots[..], &self.rules.weights[..]);
        let mut target = self.inputs;
        for &(form, count) in &self.rules.runs {
            let (own_slots, own_weights);
            (own_slots, slots) = slots.split_at(count * form.slots());
            (own_weights, weights) = weights.split_at(count * form.weights());
            let run = (own_slots, own_weights, target..target + count);
            with_form!(form => apply(simd, form, run, values));
            target += count;
        }
    }

    /// Carries `cotangents` of all slots back to the inputs. `values` are those of a run.
    pub fn run_back<L: Lane>(&self, level: SimdLevel, values: &[L], cotangents: &mut [L]) {
        if self.slots > self.inputs {
            with_simd!(level, simd => self.interpret_back(simd, values, cotangents));
        }
    }

    #[inline(always)]
    fn interpret_back<S: Simd, L: Lane>(&self, simd: S, values: &[L], cotangents: &mut [L]) {
        let (mut slots, mut weights) = (&self.rules.slots[..], &self.rules.weights[..]);
        let (mut end, values) = (self.slots, &values[..self.slots]);
        for &(form, count) in self.rules.runs.iter().rev() {
            let (own_slots, own_weights);
            (slots, own_slots) = slots.split_at(slots.len() - count * form.slots());
            (weights, own_weights) = weights.split_at(weights.len() - count * form.weights());
            let run = (own_slots, own_weights, end - count..end);
            with_form!(form => apply_back(simd, form, run, values, &mut cotangents[..self.slots]));
            end -= count;
        }
    }
}

/// The slots, weights and targets of rules of one form.
type Run<'a> = (&'a [Slot], &'a [f64], Range<usize>);

#[inline(always)]
fn apply<S: Simd, L: Lane>(simd: S, form: Form, run: Run, values: &mut [L]) {
    let (mut all_slots, mut all_weights, targets) = run;
    for target in targets {
        let (slots, weights);
        (slots, all_slots) = all_slots.split_at(form.slots());
        (weights, all_weights) = all_weights.split_at(form.weights());
        let (factors, terms) = slots.split_at(2 * form.products);
        let mut sum = L::default();
        for (index, &[a, b]) in factors.as_chunks().0.iter().enumerate() {
            let (a, b) = (values[a as usize], values[b as usize]);
            sum = if index == 0 { a.mul(simd, b) } else { a.mul_add(simd, b, sum) };
        }
        sum = sum.mul(simd, L::splat(weights[0]));
        for (&slot, &weight) in terms.iter().zip(&weights[1..]) {
            sum = values[slot as usize].mul_add(simd, L::splat(weight), sum);
        }
        values[target] = sum;
    }
}

#[inline(always)]
fn apply_back<S: Simd, L: Lane>(simd: S, form: Form, run: Run, values: &[L], cotangents: &mut [L]) {
    let (mut all_slots, mut all_weights, targets) = run;
    for target in targets.rev() {
        let (slots, weights);
        (all_slots, slots) = all_slots.split_at(all_slots.len() - form.slots());
        (all_weights, weights) = all_weights.split_at(all_weights.len() - form.weights());
        let held = read_ahead(slots, cotangents);
        let slots = held.get(..form.slots()).unwrap_or(slots);
        let (factors, terms) = slots.split_at(2 * form.products);
        let cotangent = cotangents[target];
        let scaled = cotangent.mul(simd, L::splat(weights[0]));
        for &[a, b] in factors.as_chunks().0 {
            let (a, b) = (a as usize, b as usize);
            cotangents[a] = scaled.mul_add(simd, values[b], cotangents[a]);
            cotangents[b] = scaled.mul_add(simd, values[a], cotangents[b]);
        }
        for (&slot, &weight) in terms.iter().zip(&weights[1..]) {
            let sum = &mut cotangents[slot as usize];
            *sum = cotangent.mul_add(simd, L::splat(weight), *sum);
        }
    }
}

/// Reads up to eight places before anything is stored to them. Where loads may not pass stores
/// whose address is unknown, as in many virtual machines, each store would else wait for the last.
#[inline(always)]
pub(crate) fn read_ahead<T>(slots: &[Slot], values: &[T]) -> [Slot; 8] {
    let mut held = [0; 8];
    for (held, &slot) in held.iter_mut().zip(slots) {
        assert!((slot as usize) < values.len());
        *held = slot;
    }
    held
}
