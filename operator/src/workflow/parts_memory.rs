//! Bounds the memory that all Workflows' rendered parts keep between their steps.

use std::{collections::HashMap, sync::Mutex};

use sluice_graph::Graph;

use crate::{controller::lock, stored::Key};

const MAX_BYTES: usize = 96 << 20;
const MAX_NAMESPACE_BYTES: usize = 48 << 20;
/// Parts of up to this size are always kept. A quota on the number of objects bounds those.
const SMALL_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct PartsMemory(Mutex<HashMap<Key, usize>>);

impl PartsMemory {
    /// Frees the graph's parts unless there is room for them, which it tells.
    pub fn keep(&self, key: Key, graph: &Graph) -> bool {
        let has_room = self.admit(key, graph.parts_bytes());
        if !has_room {
            graph.forget_parts();
        }
        has_room
    }

    pub fn forget(&self, key: &Key) {
        lock(&self.0).remove(key);
    }

    fn admit(&self, key: Key, bytes: usize) -> bool {
        let mut kept = lock(&self.0);
        kept.remove(&key);
        if bytes <= SMALL_BYTES {
            return true;
        }
        let of_namespace: usize = kept.iter().filter(|(other, _)| other.0 == key.0).map(|(_, bytes)| bytes).sum();
        let has_room = of_namespace + bytes <= MAX_NAMESPACE_BYTES && kept.values().sum::<usize>() + bytes <= MAX_BYTES;
        kept.extend(has_room.then_some((key, bytes)));
        has_room
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_parts_are_kept_while_their_namespace_and_the_operator_have_room() {
        let (memory, large) = (PartsMemory::default(), 40 << 20);
        let admit = |namespace: &str, name: &str, bytes| memory.admit((namespace.into(), name.into()), bytes);
        assert_eq!(["1", "1", "2"].map(|name| admit("a", name, large)), [true, true, false]);
        assert_eq!([admit("b", "1", large), admit("c", "1", large), admit("c", "2", 100)], [true, false, true]);
        memory.forget(&("a".into(), "1".into()));
        assert!(admit("c", "1", large));
    }
}
