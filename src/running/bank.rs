//! Running signatures for many keys.

use std::hash::Hash;
use std::iter::repeat_n;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::follower::{Coverage, Follower};
use super::{History, Stamp, all_finite, check_points};
use crate::control::Control;
use crate::engine::Output;
use crate::engine::summaries::Workspace;
use crate::engine::summaries::writer::Writer;
use crate::error::{Error, Result, check_length, check_positive, push, reserve, with_capacity};
use crate::memory::can_back;
use crate::simd::{SimdLevel, with_simd};
use crate::transform::Transform;

/// How many keys ahead a read asks for memory.
const AHEAD: usize = 4;

/// The features of many streams that are still arriving, each over the same histories.
///
/// One call adds a batch of ticks, and one reads a row for each key at any time from its latest tick
/// on. A key is new at its first tick. Reading changes no later value, and neither does a refused
/// batch. Costs are those of a [`RunningSignature`](crate::RunningSignature), but trailing windows
/// leave their arithmetic to the reads, so ticks that no read covers are only stored.
///
/// ```
/// use streamsig::{History, LiveBank, Stamp, Transform};
///
/// let histories = [History::Duration(60.0), History::Fading(30.0)];
/// let mut bank = LiveBank::new(Transform::signature(1, 1)?, &histories)?;
/// bank.update(&["a", "b"], &[10.0, 50.0], |_| Stamp::Seconds(0.0))?;
/// bank.update(&["a"], &[14.0], |_| Stamp::Seconds(30.0))?;
///
/// let (mut rows, mut coverage) = (vec![0.0; 2 * bank.width()], vec![Default::default(); 2 * 2]);
/// bank.read(&["a", "b"], |_| Some(Stamp::Seconds(60.0)), &mut rows, &mut coverage)?;
/// assert_eq!(rows, [4.0, 2.0, 0.0, 0.0]);
/// assert_eq!(coverage[0].latest, Stamp::Seconds(30.0));
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LiveBank<K> {
    pub(crate) transform: Transform,
    pub(crate) histories: Vec<History>,
    members: IndexSet<K, RandomState>,
    /// For each member, one for each history.
    followers: Vec<Follower>,
    workspace: Workspace,
    /// For the batch at hand: each tick's member and position, sorted, and the logarithms.
    order: Vec<(usize, usize)>,
    logged: Vec<f64>,
}

impl<K: Clone + Eq + Hash> LiveBank<K> {
    /// A bank with no keys.
    ///
    /// # Errors
    /// If there is no history, or those of [`RunningSignature::new`](crate::RunningSignature::new).
    pub fn new(transform: Transform, histories: &[History]) -> Result<Self> {
        check_positive("the number of histories", histories.len())?;
        let engine = &transform.engine;
        Ok(Self {
            histories: histories
                .iter()
                .map(|history| history.settled(engine))
                .collect::<Result<_>>()?,
            workspace: Workspace::new(engine)?,
            transform,
            members: IndexSet::default(),
            followers: Vec::new(),
            order: Vec::new(),
            logged: Vec::new(),
        })
    }

    /// The length of a row. For each history in turn, it has the transform's features and then,
    /// under [`Embedding::Scale`](crate::Embedding::Scale), the root that scales each raw channel.
    pub fn width(&self) -> usize {
        self.histories.len() * (self.transform.width() + self.workspace.squares)
    }

    /// The keys, in the order of their first ticks.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &K> {
        self.members.iter()
    }

    /// Keeps only the keys that pass `test`, and frees the memory of the others.
    pub fn retain(&mut self, mut test: impl FnMut(&K) -> bool) {
        let passed: Vec<_> = self.members.iter().map(&mut test).collect();
        let mut members = passed.iter();
        self.members.retain(|_| members.next() == Some(&true));
        let mut followers = passed.iter().flat_map(|passed| repeat_n(passed, self.histories.len()));
        self.followers.retain(|_| followers.next() == Some(&true));
    }

    /// Adds a batch of ticks, all or none: a key and a point for each, with its stamp. The ticks of
    /// different keys may come in any order.
    ///
    /// # Errors
    /// Those of [`RunningSignature::push`](crate::RunningSignature::push), which name a tick as the
    /// point at its position in the batch.
    pub fn update(
        &mut self,
        keys: &[K],
        points: &[f64],
        stamp: impl Fn(usize) -> Stamp,
    ) -> Result<()> {
        let (columns, known) = (self.transform.channels(), self.members.len());
        check_length("points", points.len(), keys.len().saturating_mul(columns))?;
        let has_times = (0..keys.len()).any(|tick| stamp(tick) != Stamp::None);
        check_points(&self.transform.engine.chain, points, has_times)?;
        self.prepare(keys, points, &stamp).inspect_err(|_| {
            self.members.truncate(known);
            self.followers.truncate(known * self.histories.len());
        })?;

        let points = if self.logged.is_empty() { points } else { &self.logged };
        let mut summarizer = self.workspace.on(&self.transform.engine);
        for ticks in self.order.chunk_by(|a, b| a.0 == b.0) {
            let followers = &mut self.followers[ticks[0].0 * self.histories.len()..];
            for (follower, &history) in followers.iter_mut().zip(&self.histories) {
                for &(_, tick) in ticks {
                    follower.push(
                        &mut summarizer,
                        history,
                        &points[tick * columns..][..columns],
                        stamp(tick),
                    );
                }
            }
        }
        // A batch of history should not leave its working memory behind.
        let usual = self.members.len().max(1 << 12);
        self.order.clear();
        self.order.shrink_to(usual);
        self.logged.clear();
        self.logged.shrink_to(usual * columns);
        Ok(())
    }

    /// Does all that can fail: adds the new keys, sorts and checks the ticks, and gets their memory.
    fn prepare(
        &mut self,
        keys: &[K],
        points: &[f64],
        stamp: impl Fn(usize) -> Stamp,
    ) -> Result<()> {
        self.order.clear();
        self.logged.clear();
        reserve(&mut self.order, keys.len())?;
        let mut next = 0;
        for (tick, key) in keys.iter().enumerate() {
            let member = self.find(key, &mut next);
            let member = member.unwrap_or_else(|| self.members.insert_full(key.clone()).0);
            self.order.push((member, tick));
        }
        self.follow_new_members()?;
        self.order.sort_unstable();
        let (chain, columns) = (&self.transform.engine.chain, self.transform.channels());
        for ticks in self.order.chunk_by(|a, b| a.0 == b.0) {
            let (followers, stamp) =
                (&mut self.followers[ticks[0].0 * self.histories.len()..], |at: usize| {
                    stamp(ticks[at].1)
                });
            followers[0].check(ticks.len(), stamp).map_err(|error| match error {
                Error::TimeOrder { stream, point } => {
                    Error::TimeOrder { stream, point: ticks[point].1 }
                }
                other => other,
            })?;
            for (follower, &history) in followers.iter_mut().zip(&self.histories) {
                follower.expect_tick(columns);
                follower.reserve((history, columns), ticks.len(), stamp)?;
            }
        }
        if !chain.logged.is_empty() {
            reserve(&mut self.logged, points.len())?;
            self.logged.extend(points);
            chain.take_logs(&mut self.logged);
        }
        Ok(())
    }

    /// Their memory comes in small pieces, each of which would be granted, so all is sized first.
    fn follow_new_members(&mut self) -> Result<()> {
        let count = self.members.len() * self.histories.len() - self.followers.len();
        let items = count.saturating_mul(2 * self.workspace.size);
        if !can_back(items.saturating_mul(size_of::<f64>())) {
            return Err(Error::OutOfMemory { items });
        }
        (0..count).try_for_each(|_| push(&mut self.followers, Follower::new(self.workspace.size)?))
    }

    /// The position of a key. Keys often come in the bank's own order, so `next` is tried first.
    #[inline(always)]
    fn find(&self, key: &K, next: &mut usize) -> Option<usize> {
        let expected = self.members.get_index(*next) == Some(key);
        let member = if expected { *next } else { self.members.get_index_of(key)? };
        *next = member + 1;
        Some(member)
    }

    /// Writes a row for each of `keys`, and a [`Coverage`] for each history of each. Row `i` is at
    /// the time `at(i)`, from strictly earlier ticks, or with `None` at its key's latest tick.
    /// A key with no such ticks gets zeros.
    ///
    /// # Errors
    /// If `rows` or `coverage` has the wrong length, or those of
    /// [`RunningSignature::value_at`](crate::RunningSignature::value_at), which name a row as a stream.
    pub fn read(
        &mut self,
        keys: &[K],
        at: impl Fn(usize) -> Option<Stamp>,
        rows: &mut [f64],
        coverage: &mut [Coverage],
    ) -> Result<()> {
        let (width, histories) = (self.width(), self.histories.len());
        check_length("rows", rows.len(), keys.len().saturating_mul(width))?;
        check_length("coverage", coverage.len(), keys.len().saturating_mul(histories))?;
        let (mut members, mut next) = (with_capacity(keys.len())?, 0);
        members.extend(keys.iter().map(|key| self.find(key, &mut next)));
        let (engine, size) = (&*self.transform.engine, self.workspace.size);
        // A signature is its own row, so it needs only to be checked.
        let is_row = matches!(engine.output, Output::Signature(_)) && histories * size == width;
        let writer = (!is_row).then(|| Writer::new(engine, &self.workspace, Control::INLINE));
        let (mut writer, mut summarizer) = (writer.transpose()?, self.workspace.on(engine));
        let mut outputs = rows.chunks_exact_mut(width / histories).zip(coverage);
        for (stream, &member) in members.iter().enumerate() {
            if let Some(&Some(later)) = members.get(stream + AHEAD) {
                let followers = &self.followers[later * histories..][..histories];
                followers.iter().for_each(Follower::expect_read);
            }
            for (index, (row, coverage)) in outputs.by_ref().take(histories).enumerate() {
                let Some(member) = member else {
                    row.fill(0.0);
                    *coverage = Coverage::default();
                    continue;
                };
                let follower = &mut self.followers[member * histories + index];
                let query = (self.histories[index], at(stream));
                let summary = writer.as_mut().map_or(&mut *row, Writer::summary);
                *coverage = match follower.summarize(&mut summarizer, query, summary) {
                    // Field by field, since a wide copy would wait for the narrow stores.
                    Ok(Coverage { points, latest }) => Coverage { points, latest },
                    Err(Error::Forgotten { .. }) => return Err(Error::Forgotten { stream }),
                    Err(other) => return Err(other),
                };
                if let Some(writer) = &mut writer {
                    writer.write(stream, row)?;
                }
            }
        }
        writer
            .map(|mut writer| writer.flush())
            .unwrap_or_else(|| check_rows(engine.level, rows, width))
    }
}

/// Refuses the first of some rows that has overflowed.
fn check_rows(level: SimdLevel, rows: &[f64], width: usize) -> Result<()> {
    if with_simd!(level, _simd => all_finite(rows)) {
        return Ok(());
    }
    Err(Error::Overflow { stream: rows.chunks(width).take_while(|row| all_finite(row)).count() })
}

#[cfg(any(feature = "python", feature = "serde"))]
impl<K: Clone + Eq + Hash> LiveBank<K> {
    /// Each key, with its state under each history.
    pub(crate) fn states(&self) -> impl Iterator<Item = (&K, Vec<super::state::State>)> {
        self.members.iter().zip(self.followers.chunks(self.histories.len())).map(
            |(key, followers)| {
                let followers = followers.iter().zip(&self.histories);
                let state = |(follower, &history): (&Follower, _)| {
                    follower.state(history, self.transform.channels())
                };
                (key, followers.map(state).collect())
            },
        )
    }

    pub(crate) fn restore(&mut self, key: K, states: Vec<super::state::State>) -> Result<()> {
        check_length("states", states.len(), self.histories.len())?;
        let member = self.members.insert_full(key).0;
        self.follow_new_members()?;
        let mut summarizer = self.workspace.on(&self.transform.engine);
        let followers = self.followers[member * states.len()..].iter_mut().zip(&self.histories);
        for ((follower, &history), state) in followers.zip(states) {
            *follower = Follower::restored(&mut summarizer, history, state)?;
        }
        Ok(())
    }
}
