//! Straight-line programs of sums and products over numbered slots.
//!
//! Completion, logarithms and changes of basis are all such programs, so they share one
//! interpreter and one adjoint.

use fearless_simd::Simd;

use crate::simd::{Lane, SimdLevel, with_simd};

pub(crate) type Slot = u32;

/// A value under this share of the largest term that made it is rounding noise around zero.
const NOISE: f64 = 1e-13;

/// Rules are reordered among this many neighbors, which keeps their slots in cache.
const NEIGHBORHOOD: usize = 1024;

/// `scale * (sum of products) + sum of weighted terms`
pub(crate) struct Rule<'a> {
    pub scale: f64,
    pub products: &'a [[Slot; 2]],
    pub terms: &'a [(Slot, f64)],
    /// Whether cancellation down to noise gives an exact zero.
    pub snaps: bool,
}

impl<'a> Rule<'a> {
    pub fn linear(terms: &'a [(Slot, f64)]) -> Self {
        Self { scale: 0.0, products: &[], terms, snaps: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    products: usize,
    terms: usize,
    snaps: bool,
}

impl Form {
    /// A rule's slots are its target, its factors and its terms.
    #[inline(always)]
    fn slots(self) -> usize {
        1 + 2 * self.products + self.terms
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
    /// The longest chain of waiting rules that this one needs.
    stage: usize,
    form: Form,
    first_slot: usize,
    first_weight: usize,
}

pub(crate) struct Builder {
    inputs: usize,
    next: usize,
    done: Rules,
    waiting: Vec<Waiting>,
    slots: Vec<Slot>,
    weights: Vec<f64>,
}

impl Builder {
    /// The caller fills slots `0..inputs` before each run.
    pub fn new(inputs: usize) -> Self {
        let (done, waiting) = (Rules::default(), Vec::new());
        Self { inputs, next: inputs, done, waiting, slots: Vec::new(), weights: Vec::new() }
    }

    /// Adds a rule over earlier slots, and returns the slot of its result.
    pub fn push(&mut self, rule: Rule) -> Slot {
        let (target, first_slot) = (self.next as Slot, self.slots.len());
        self.slots.push(target);
        self.slots.extend(rule.products.as_flattened());
        self.slots.extend(rule.terms.iter().map(|term| term.0));
        let first_waiting = self.next - self.waiting.len();
        let stage = self.slots[first_slot + 1..]
            .iter()
            .filter_map(|&slot| (slot as usize).checked_sub(first_waiting))
            .map(|needed| self.waiting[needed].stage + 1)
            .max()
            .unwrap_or(0);
        let form =
            Form { products: rule.products.len(), terms: rule.terms.len(), snaps: rule.snaps };
        self.waiting.push(Waiting { stage, form, first_slot, first_weight: self.weights.len() });
        self.weights.push(rule.scale);
        self.weights.extend(rule.terms.iter().map(|term| term.1));
        self.next += 1;
        if self.waiting.len() == NEIGHBORHOOD {
            self.flush();
        }
        target
    }

    /// Orders the waiting rules so that neighbors are independent and of one form.
    fn flush(&mut self) {
        self.waiting.sort_by_key(|rule| (rule.stage, rule.form));
        for Waiting { form, first_slot, first_weight, .. } in self.waiting.drain(..) {
            self.done.count_in(form);
            self.done.slots.extend(&self.slots[first_slot..][..form.slots()]);
            self.done.weights.extend(&self.weights[first_weight..][..form.weights()]);
        }
        self.slots.clear();
        self.weights.clear();
    }

    pub fn finish(mut self, columns: Vec<Slot>) -> Program {
        self.flush();
        Program { inputs: self.inputs, slots: self.next, columns, rules: self.done }
    }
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
        Builder::new(inputs).finish(columns)
    }

    /// Fills the slots after the inputs.
    pub fn run<L: Lane>(&self, level: SimdLevel, values: &mut [L]) {
        with_simd!(level, simd => self.interpret(simd, values));
    }

    #[inline(always)]
    fn interpret<S: Simd, L: Lane>(&self, simd: S, values: &mut [L]) {
        let (mut slots, mut weights) = (&self.rules.slots[..], &self.rules.weights[..]);
        for &(form, count) in &self.rules.runs {
            let (own_slots, own_weights);
            (own_slots, slots) = slots.split_at(count * form.slots());
            (own_weights, weights) = weights.split_at(count * form.weights());
            let run = (own_slots, own_weights);
            // The common forms of completion are spelled out so that their loops unroll.
            macro_rules! unrolled {
                ($($terms:literal)*) => {
                    match form {
                        $(Form { products: 1, terms: $terms, snaps: true } => {
                            let form = Form { products: 1, terms: $terms, snaps: true };
                            apply(simd, form, run, values)
                        })*
                        Form { snaps: true, .. } => {
                            apply(simd, Form { snaps: true, ..form }, run, values)
                        }
                        _ => apply(simd, Form { snaps: false, ..form }, run, values),
                    }
                };
            }
            unrolled!(1 2 3 4 5);
        }
    }

    /// Carries `cotangents` of all slots back to the inputs. `values` are those of a run.
    #[inline(always)]
    pub fn run_back<S: Simd, L: Lane>(&self, simd: S, values: &[L], cotangents: &mut [L]) {
        let (mut slots, mut weights) = (&self.rules.slots[..], &self.rules.weights[..]);
        for &(form, count) in self.rules.runs.iter().rev() {
            for _ in 0..count {
                let (own_slots, own_weights);
                (slots, own_slots) = slots.split_at(slots.len() - form.slots());
                (weights, own_weights) = weights.split_at(weights.len() - form.weights());
                let (factors, terms) = own_slots[1..].split_at(2 * form.products);
                let cotangent = cotangents[own_slots[0] as usize];
                let scaled = cotangent.mul(simd, L::splat(own_weights[0]));
                for &[a, b] in factors.as_chunks().0 {
                    let (a, b) = (a as usize, b as usize);
                    cotangents[a] = scaled.mul_add(simd, values[b], cotangents[a]);
                    cotangents[b] = scaled.mul_add(simd, values[a], cotangents[b]);
                }
                for (&slot, &weight) in terms.iter().zip(&own_weights[1..]) {
                    let sum = &mut cotangents[slot as usize];
                    *sum = cotangent.mul_add(simd, L::splat(weight), *sum);
                }
            }
        }
    }
}

#[inline(always)]
fn apply<S: Simd, L: Lane>(simd: S, form: Form, run: (&[Slot], &[f64]), values: &mut [L]) {
    let (mut all_slots, mut all_weights) = run;
    while let Some((slots, rest)) = all_slots.split_at_checked(form.slots()) {
        let weights;
        (weights, all_weights) = all_weights.split_at(form.weights());
        all_slots = rest;
        let (factors, terms) = slots[1..].split_at(2 * form.products);
        let (mut sum, mut largest) = (L::default(), L::default());
        for &[a, b] in factors.as_chunks().0 {
            sum = values[a as usize].mul_add(simd, values[b as usize], sum);
        }
        sum = sum.mul(simd, L::splat(weights[0]));
        for (&slot, &weight) in terms.iter().zip(&weights[1..]) {
            let term = values[slot as usize];
            sum = term.mul_add(simd, L::splat(weight), sum);
            if form.snaps {
                largest = largest.max_abs(simd, term);
            }
        }
        if form.snaps {
            sum = sum.zero_below(simd, largest.mul(simd, L::splat(NOISE)));
        }
        values[slots[0] as usize] = sum;
    }
}
