//! Streams from arrays, and rows as arrays.

use ndarray::{Array2, ArrayView, ArrayView2, ArrayView3, Axis, Dimension};

use crate::error::{Error, Result};
use crate::{Real, Streams, Transform};

fn values<'a, T, D: Dimension>(array: &ArrayView<'a, T, D>) -> Result<&'a [T]> {
    let problem = "must be in row-major order without gaps; pass a view of `as_standard_layout()`";
    array.to_slice().ok_or_else(|| Error::argument("array", problem))
}

/// Borrows an array of shape (streams, points, channels), which must be in standard layout.
impl<'a, T: Real> TryFrom<ArrayView3<'a, T>> for Streams<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView3<'a, T>) -> Result<Self> {
        let (_, points, channels) = array.dim();
        Self::equal(values(&array)?, points, channels)
    }
}

/// Borrows one stream of shape (points, channels), which must be in standard layout.
impl<'a, T: Real> TryFrom<ArrayView2<'a, T>> for Streams<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView2<'a, T>) -> Result<Self> {
        array.insert_axis(Axis(0)).try_into()
    }
}

impl Transform {
    /// One row for each stream of an array of shape (streams, points, channels).
    /// An array that is not in standard layout is copied once.
    ///
    /// ```
    /// use ndarray::{array, s};
    /// use streamsig::{Streams, Transform};
    ///
    /// let (transform, batch) = (Transform::signature(1, 2)?, array![[[1.0], [3.0]], [[5.0], [9.0]]]);
    /// assert_eq!(transform.compute_array(batch.view())?, array![[2.0, 2.0], [4.0, 8.0]]);
    /// let backwards = batch.slice(s![.., ..;-1, ..]);
    /// assert_eq!(transform.compute_array(backwards)?, array![[-2.0, 2.0], [-4.0, 8.0]]);
    ///
    /// // Every other method takes a borrowed view, which is never copied.
    /// assert_eq!(transform.moments(&Streams::try_from(batch.view())?, None)?.mean, [3.0, 5.0]);
    /// assert!(Streams::try_from(backwards).is_err());
    /// # Ok::<(), streamsig::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Streams::equal`] and [`Self::compute`].
    pub fn compute_array<T: Real>(&self, array: ArrayView3<T>) -> Result<Array2<T>> {
        let array = array.as_standard_layout();
        let streams = Streams::try_from(array.view())?;
        let rows = Array2::from_shape_vec((streams.len(), self.width()), self.compute(&streams)?);
        Ok(rows.expect("there is a row for each stream"))
    }
}
