//! Stored transforms and running signatures: settings and plain numbers, never plans.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::running::State;
use crate::{History, RunningSignature, Transform, TransformBuilder};

/// Rises when a release stores what the one before would misread.
const FORMAT: u32 = 1;

/// Stores the settings, without any chosen [`SimdLevel`](crate::SimdLevel).
impl Serialize for Transform {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        TransformBuilder::serialize(&self.settings, serializer)
    }
}

impl<'de> Deserialize<'de> for Transform {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        TransformBuilder::deserialize(deserializer)?.build().map_err(D::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
struct Checkpoint<'a> {
    format: u32,
    transform: Transform,
    history: History,
    state: Cow<'a, State>,
}

/// A checkpoint, from which a tick handler carries on.
///
/// ```
/// use streamsig::{History, RunningSignature, Stamp, Transform};
///
/// let mut running = RunningSignature::new(Transform::signature(1, 2)?, History::Points(3))?;
/// running.extend(&[10.0, 11.0, 14.0], |_| Stamp::None)?;
/// let checkpoint = serde_json::to_string(&running)?;
///
/// let mut resumed: RunningSignature = serde_json::from_str(&checkpoint)?;
/// resumed.push(&[15.0], Stamp::None)?;
/// assert_eq!(resumed.value()?, [4.0, 8.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl Serialize for RunningSignature {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (transform, state) = (self.transform.clone(), Cow::Borrowed(&self.state));
        Checkpoint { format: FORMAT, transform, history: self.history, state }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RunningSignature {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Checkpoint { format, transform, history, state } =
            Checkpoint::deserialize(deserializer)?;
        if format > FORMAT {
            let problem =
                format!("the checkpoint has format {format}; upgrade streamsig to read it");
            return Err(D::Error::custom(problem));
        }
        let mut running = Self::new(transform, history).map_err(D::Error::custom)?;
        running.restore(state.into_owned()).map_err(D::Error::custom)?;
        Ok(running)
    }
}
