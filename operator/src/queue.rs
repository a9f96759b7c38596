//! Which objects are reconciled when. Each namespace has a line of its own, which changes, timers and retries all join.
//!
//! kube's controller has one line for all, and takes time by the square of the number of objects that wait in it.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use tokio::time::Instant;

use crate::stored::Key;

pub(crate) struct Queue {
    /// Of one namespace.
    at_once: usize,
    lines: HashMap<String, Line>,
    /// The namespaces in which something may be ready to begin.
    changed: BTreeSet<String>,
    /// In order, and the same by object.
    timers: BTreeSet<(Instant, Key)>,
    timer_of: HashMap<Key, Instant>,
}

#[derive(Default)]
struct Line {
    /// With why each has been woken since it began.
    running: HashMap<String, Option<Cause>>,
    waiting: HashSet<String>,
    /// One for each [`Cause`]. They take turns, so that a burst of new objects or of notifications holds up no deadline.
    /// A name may be in several, and stay in one after it has begun.
    orders: [VecDeque<String>; 3],
    turn: usize,
}

/// Why an object is to be reconciled. It picks one of a line's orders.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Change,
    /// Its notifications or its pool have asked for this time.
    Alarm,
    /// Its last reconciliation has.
    Timer,
}

impl Queue {
    pub fn new(at_once: usize) -> Self {
        let (lines, changed, timers, timer_of) = Default::default();
        Self { at_once, lines, changed, timers, timer_of }
    }

    pub fn wake(&mut self, (namespace, name): Key, cause: Cause) {
        let line = self.line(namespace);
        match line.running.get_mut(&name) {
            Some(woken) => *woken = Some(cause).max(*woken),
            None if cause == Cause::Change && line.waiting.contains(&name) => {}
            None => line.join(name, cause),
        }
    }

    pub fn first_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// Puts the objects whose timers are due in their lines.
    pub fn pass_time(&mut self, now: Instant) {
        while self.first_timer().is_some_and(|time| time <= now)
            && let Some((_, key)) = self.timers.pop_first()
        {
            self.timer_of.remove(&key);
            self.wake(key, Cause::Timer);
        }
    }

    /// Notes that a reconciliation has ended, and when the object is due again.
    pub fn end(&mut self, key: Key, due: Option<Instant>) {
        let line = self.line(key.0.clone());
        if let Some(cause) = line.running.remove(&key.1).flatten() {
            line.join(key.1.clone(), cause);
        }
        if let Some(time) = due {
            self.timer_of.insert(key.clone(), time);
            self.timers.insert((time, key));
        }
    }

    /// Gives the objects that are to be reconciled now, and ends their timers.
    pub fn begin(&mut self) -> Vec<Key> {
        let mut begun = Vec::new();
        for namespace in std::mem::take(&mut self.changed) {
            let Some(line) = self.lines.get_mut(&namespace) else { continue };
            while line.running.len() < self.at_once
                && let Some(name) = line.next()
            {
                line.running.insert(name.clone(), None);
                begun.push((namespace.clone(), name));
            }
            if line.running.is_empty() {
                self.lines.remove(&namespace);
            }
        }
        for key in &begun {
            if let Some(time) = self.timer_of.remove(key) {
                self.timers.remove(&(time, key.clone()));
            }
        }
        begun
    }

    fn line(&mut self, namespace: String) -> &mut Line {
        self.changed.insert(namespace.clone());
        self.lines.entry(namespace).or_default()
    }
}

impl Line {
    fn join(&mut self, name: String, cause: Cause) {
        self.waiting.insert(name.clone());
        self.orders[cause as usize].push_back(name);
    }

    fn next(&mut self) -> Option<String> {
        while self.orders.iter().any(|order| !order.is_empty()) {
            self.turn = (self.turn + 1) % self.orders.len();
            if let Some(name) = self.orders[self.turn].pop_front().filter(|name| self.waiting.remove(name)) {
                return Some(name);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key(name: char) -> Key {
        ("busy".into(), name.into())
    }

    impl Queue {
        /// Each object's name is a letter. These give those that then begin.
        fn after_waking(&mut self, names: &str) -> String {
            names.chars().for_each(|name| self.wake(key(name), Cause::Change));
            self.begin().into_iter().map(|(_, name)| name).collect()
        }

        fn after_ending(&mut self, name: char, due: Option<Instant>) -> String {
            self.end(key(name), due);
            self.after_waking("")
        }
    }

    #[test]
    fn objects_wait_once_and_in_order_and_only_for_their_own_namespace() {
        let mut queue = Queue::new(2);
        assert_eq!(queue.after_waking("aabcdc"), "ab");
        queue.wake(("other".into(), "c".into()), Cause::Change);
        assert_eq!(queue.begin(), [("other".into(), "c".into())]);
        assert_eq!(['a', 'b', 'c', 'd'].map(|name| queue.after_ending(name, None)), ["c", "d", "", ""]);
        assert_eq!(queue.lines.keys().collect::<Vec<_>>(), ["other"]);
    }

    #[test]
    fn an_object_that_is_woken_while_it_is_reconciled_has_one_more_turn_behind_the_others() {
        let mut queue = Queue::new(2);
        assert_eq!(["a", "a", "bca"].map(|names| queue.after_waking(names)), ["a", "", "b"]);
        assert_eq!(['a', 'b', 'a', 'c'].map(|name| queue.after_ending(name, None)), ["c", "a", "", ""]);
    }

    #[test]
    fn only_an_objects_last_reconciliation_sets_its_timer() {
        let (mut queue, now) = (Queue::new(1), Instant::now());
        let at = |seconds| now + Duration::from_secs(seconds);
        for (name, due) in [('a', Some(1)), ('b', Some(2)), ('c', Some(3)), ('a', Some(4)), ('b', None)] {
            assert_eq!(queue.after_waking(&name.to_string()), name.to_string());
            assert_eq!(queue.after_ending(name, due.map(at)), "");
        }
        assert_eq!(queue.first_timer(), Some(at(3)));
        queue.pass_time(at(3));
        assert_eq!((queue.after_waking(""), queue.first_timer()), ("c".into(), Some(at(4))));
    }

    #[test]
    fn a_timer_that_is_due_does_not_wait_for_a_burst_even_if_its_object_is_part_of_that() {
        let (mut queue, now) = (Queue::new(1), Instant::now());
        for name in ['x', 'y'] {
            queue.after_waking(&name.to_string());
            queue.after_ending(name, Some(now));
        }
        assert_eq!(queue.after_waking("abcdy"), "a");
        queue.pass_time(now);
        let followers = ['a', 'x', 'b', 'y', 'c', 'd'].map(|name| queue.after_ending(name, None));
        assert_eq!(followers, ["x", "b", "y", "c", "d", ""]);
    }

    #[test]
    fn an_alarm_does_not_wait_for_a_burst_whether_its_object_waits_or_is_being_reconciled() {
        let mut queue = Queue::new(1);
        assert_eq!(queue.after_waking("xabcy"), "x");
        for name in ['y', 'x'] {
            queue.wake(key(name), Cause::Alarm);
            queue.wake(key(name), Cause::Change);
        }
        let followers = ['x', 'y', 'a', 'x', 'b', 'c'].map(|name| queue.after_ending(name, None));
        assert_eq!(followers, ["y", "a", "x", "b", "c", ""]);
    }
}
