//! Which inputs are read together. A task for each tiny file would take as long as reading it.

use std::sync::Arc;

use super::Input;
use crate::context::Sizes;

const MAX_FILES: usize = 32;
const MAX_BYTES: u64 = 128 << 10;

/// How many of a group's files are fetched at once.
pub(crate) const GROUP_REQUESTS: usize = 8;

/// Tiny files in a row make one group. Any other input is alone in its own.
pub(crate) fn groups(inputs: Vec<Input>, sizes: Sizes) -> Vec<Vec<Arc<Input>>> {
    let (mut groups, mut bytes) = (Vec::<Vec<_>>::new(), 0_u64);
    for input in inputs {
        bytes = bytes.saturating_add(input.size());
        match groups.last_mut().filter(|group| group.len() < MAX_FILES && bytes <= MAX_BYTES.min(sizes.chunk)) {
            Some(group) => group.push(Arc::new(input)),
            None => {
                bytes = input.size();
                groups.push(vec![Arc::new(input)]);
            }
        }
    }
    groups
}
