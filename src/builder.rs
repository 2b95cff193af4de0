//! The settings of a transform, and their checks.

use std::sync::Arc;

use crate::algebra::Basis;
use crate::engine::{Engine, Output};
use crate::error::{Error, Result, check_positive};
use crate::simd::SimdLevel;
use crate::streams::{Chain, Embedding};
use crate::transform::Transform;
use crate::words::{Shape, Word};

/// The settings of a [`Transform`].
///
/// ```
/// use streamsig::{Basis, Embedding, Transform};
///
/// let transform = Transform::builder(1, 2)
///     .embed([Embedding::LeadLag { lag: None }])
///     .log(Basis::Lyndon)
///     .build()?;
/// assert_eq!(transform.width(), 3);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[must_use]
pub struct TransformBuilder {
    pub(crate) channels: usize,
    pub(crate) depth: usize,
    embeddings: Vec<Embedding>,
    pub(crate) basis: Option<Basis>,
    words: Option<Vec<Word>>,
    #[cfg_attr(feature = "serde", serde(skip))]
    level: Option<SimdLevel>,
}

impl TransformBuilder {
    pub(crate) fn new(channels: usize, depth: usize) -> Self {
        let embeddings = Vec::new();
        Self { channels, depth, embeddings, basis: None, words: None, level: None }
    }

    /// Applies these embeddings first, from left to right.
    pub fn embed(mut self, embeddings: impl IntoIterator<Item = Embedding>) -> Self {
        self.embeddings.extend(embeddings);
        self
    }

    /// Gives the log-signature in this basis.
    pub fn log(self, basis: Basis) -> Self {
        Self { basis: Some(basis), ..self }
    }

    /// Gives only these columns of the signature, at a cost that follows the words.
    /// Their letters count the channels after embedding.
    pub fn words(self, words: impl IntoIterator<Item = Word>) -> Self {
        Self { words: Some(words.into_iter().collect()), ..self }
    }

    /// Uses these instructions in place of [`SimdLevel::chosen`].
    pub fn simd(self, level: SimdLevel) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Checks the settings. Plans are made when they are first needed.
    ///
    /// # Errors
    /// If a setting is out of range or at odds with another, or the rows would be past a size
    /// limit.
    pub fn build(self) -> Result<Transform> {
        let chain = Chain::new(self.channels, &self.embeddings)?;
        let channels = chain.last.channels();
        let output = match (&self.words, self.basis) {
            (None, None) => Output::Signature(Shape::new(channels, self.depth)?),
            (None, Some(basis)) => {
                let shape = Shape::new(channels, self.depth)?;
                basis.check(&shape)?;
                Output::Log(shape, basis)
            }
            (Some(words), None) => {
                check_words(words, channels, self.depth)?;
                Output::Words(words.clone())
            }
            (Some(_), Some(_)) => {
                return Err(Error::argument("words", "cannot be chosen from a log-signature"));
            }
        };
        let level = self.level.map_or_else(SimdLevel::chosen, Ok)?;
        Ok(Transform {
            engine: Arc::new(Engine::new(level, chain, output)),
            settings: Arc::new(self),
        })
    }
}

fn check_words(words: &[Word], channels: usize, depth: usize) -> Result<()> {
    Shape::check_depth(depth)?;
    check_positive("the number of words", words.len())?;
    for (i, word) in words.iter().enumerate() {
        let problem = match word.iter().max() {
            None => "is empty; level 0 is always 1, and is left out".into(),
            Some(_) if word.len() > depth => format!("is longer than the depth, {depth}"),
            Some(&letter) if letter >= channels => {
                format!("has the letter {letter}, but the channels are 0 to {}", channels - 1)
            }
            Some(_) => continue,
        };
        return Err(Error::argument("words", format!("has {word:?} at {i}, which {problem}")));
    }
    Ok(())
}
