//! Dense storage for values at regular time steps.

use std::ops::Range;

/// One value per step, from the first step set to the last. Gaps contain `T::default()`.
#[derive(Debug, Clone, Default)]
pub(crate) struct DenseSeries<T> {
    first_step: i64,
    values: Vec<T>,
}

impl<T: Copy + Default> DenseSeries<T> {
    /// Sets the value at `step`, which must not precede the last step set.
    #[inline]
    pub fn set(&mut self, step: i64, value: T) {
        if self.values.is_empty() {
            self.first_step = step;
        }
        let index = (step - self.first_step) as usize;
        if index != self.values.len() || index == self.values.capacity() {
            self.resize(index);
        }
        self.values.push(value);
    }

    /// Also makes room for one more value.
    #[inline(never)]
    fn resize(&mut self, len: usize) {
        if len >= self.values.capacity() {
            // Grow by 25%: doubling would waste a third of the memory in a scan of all stations.
            self.values.reserve_exact(len + (len / 4).max(12) - self.values.len());
        }
        self.values.resize(len, T::default());
    }

    /// Sets the values from `step` on, which must follow the last step set.
    pub fn append(&mut self, step: i64, values: &[T]) {
        if self.values.is_empty() {
            self.first_step = step;
        }
        self.values.resize((step - self.first_step) as usize, T::default());
        self.values.extend_from_slice(values);
    }

    /// Returns the values within `steps`, and the step of the first.
    pub fn slice(&self, steps: Range<i64>) -> (i64, &[T]) {
        let indexes = self.to_indexes(steps);
        (self.first_step + indexes.start as i64, &self.values[indexes])
    }

    pub fn slice_mut(&mut self, steps: Range<i64>) -> &mut [T] {
        let indexes = self.to_indexes(steps);
        &mut self.values[indexes]
    }

    fn to_indexes(&self, steps: Range<i64>) -> Range<usize> {
        let to_index = |step: i64| (step - self.first_step).clamp(0, self.values.len() as i64);
        to_index(steps.start) as usize..to_index(steps.end) as usize
    }

    #[inline]
    pub fn get(&self, step: i64) -> T {
        let index = usize::try_from(step - self.first_step).ok();
        index.and_then(|index| self.values.get(index)).copied().unwrap_or_default()
    }

    /// The range from the first step set to the last, or `None` if the series is empty.
    pub fn step_range(&self) -> Option<Range<i64>> {
        (!self.values.is_empty())
            .then(|| self.first_step..self.first_step + self.values.len() as i64)
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, T)> + Clone + '_ {
        (self.first_step..).zip(self.values.iter().copied())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (i64, &mut T)> {
        (self.first_step..).zip(&mut self.values)
    }
}

/// An `Option<f64>` in 8 bytes: NaN represents a missing value, and infinity an unlimited one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct OptionalF64(pub f64);

impl OptionalF64 {
    #[inline]
    pub fn get(self) -> Option<f64> {
        Some(self.0).filter(|value| value.is_finite())
    }
}

impl Default for OptionalF64 {
    fn default() -> Self {
        OptionalF64(f64::NAN)
    }
}
