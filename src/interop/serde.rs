//! Stored transforms and running signatures: settings and plain numbers, never plans.

use std::hash::Hash;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::running::state::State;
use crate::{History, LiveBank, RunningSignature, Transform, TransformBuilder};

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
struct Checkpoint {
    format: u32,
    transform: Transform,
    history: History,
    state: State,
}

/// A checkpoint, from which a tick handler carries on.
///
/// ```
/// use streamsig::{History, LiveBank, RunningSignature, Stamp, Transform};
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
        let (transform, state) = (self.transform.clone(), self.state());
        Checkpoint { format: FORMAT, transform, history: self.history, state }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RunningSignature {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Checkpoint { format, transform, history, state } =
            Checkpoint::deserialize(deserializer)?;
        check_format(format)?;
        let mut running = Self::new(transform, history).map_err(D::Error::custom)?;
        running.restore(state).map_err(D::Error::custom)?;
        Ok(running)
    }
}

fn check_format<E: serde::de::Error>(format: u32) -> Result<(), E> {
    if format <= FORMAT {
        return Ok(());
    }
    Err(E::custom(format!("the checkpoint has format {format}; upgrade streamsig to read it")))
}

#[derive(Serialize, Deserialize)]
struct BankCheckpoint<K> {
    format: u32,
    transform: Transform,
    histories: Vec<History>,
    members: Vec<(K, Vec<State>)>,
}

/// A checkpoint of every key.
impl<K: Clone + Eq + Hash + Serialize> Serialize for LiveBank<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (transform, histories) = (self.transform.clone(), self.histories.clone());
        let members = self.states().collect();
        BankCheckpoint { format: FORMAT, transform, histories, members }.serialize(serializer)
    }
}

impl<'de, K: Clone + Eq + Hash + Deserialize<'de>> Deserialize<'de> for LiveBank<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let BankCheckpoint { format, transform, histories, members } =
            BankCheckpoint::deserialize(deserializer)?;
        check_format(format)?;
        let mut bank = Self::new(transform, &histories).map_err(D::Error::custom)?;
        for (key, states) in members {
            bank.restore(key, states).map_err(D::Error::custom)?;
        }
        Ok(bank)
    }
}
