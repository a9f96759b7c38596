//! Holds woken objects back until their namespace has room. kube's controller polls all that it has been given whenever
//! one of them moves, so giving it thousands at once would take time by the square of their number.

use std::collections::{HashMap, HashSet, VecDeque};

pub(crate) struct Backlog {
    at_once: usize,
    namespaces: HashMap<String, Queue>,
}

#[derive(Default)]
struct Queue {
    admitted: HashSet<String>,
    /// In order, and the same names as a set.
    waiting: VecDeque<String>,
    is_waiting: HashSet<String>,
}

impl Backlog {
    pub fn new(at_once: usize) -> Self {
        Self { at_once, namespaces: HashMap::new() }
    }

    /// Whether the object goes to the controller now. If not, [`Self::end`] gives its name later.
    pub fn admit(&mut self, namespace: &str, name: &str) -> bool {
        let queue = self.namespaces.entry(namespace.to_owned()).or_default();
        if queue.admitted.len() < self.at_once || queue.admitted.contains(name) {
            queue.admitted.insert(name.to_owned());
            return true;
        }
        if queue.is_waiting.insert(name.to_owned()) {
            queue.waiting.push_back(name.to_owned());
        }
        false
    }

    /// Notes that the controller is done with an object, and gives the one that takes its place, to be woken again.
    pub fn end(&mut self, namespace: &str, name: &str) -> Option<String> {
        let queue = self.namespaces.get_mut(namespace)?;
        queue.admitted.take(name)?;
        let next = queue.waiting.pop_front();
        queue.admitted.extend(next.as_ref().and_then(|next| queue.is_waiting.take(next)));
        if queue.admitted.is_empty() {
            self.namespaces.remove(namespace);
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_wait_once_and_in_order_and_only_for_their_own_namespace() {
        let mut backlog = Backlog::new(2);
        let admitted = ["a", "b", "c", "d", "c", "a"].map(|name| backlog.admit("busy", name));
        assert_eq!(admitted, [true, true, false, false, false, true]);
        assert!(backlog.admit("other", "c"));
        // A timer has objects reconciled that were never admitted.
        assert_eq!(backlog.end("busy", "timed"), None);
        assert_eq!(backlog.end("busy", "a").as_deref(), Some("c"));
        assert_eq!([backlog.admit("busy", "a"), backlog.admit("busy", "c")], [false, true]);
        let followers = ["b", "c", "d", "a"].map(|name| backlog.end("busy", name).unwrap_or_default());
        assert_eq!(followers, ["d", "a", "", ""]);
        assert_eq!(backlog.namespaces.keys().collect::<Vec<_>>(), ["other"]);
    }
}
