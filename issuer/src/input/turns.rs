//! A queue in which sources take turns.

use std::collections::VecDeque;

use indexmap::IndexMap;

pub(super) struct Turns<T> {
    queues: IndexMap<String, VecDeque<T>>,
    /// Whose turn is next. It carries over from one `take` to the next, so the first turn rotates.
    turn: usize,
    len: usize,
}

impl<T> Turns<T> {
    pub fn new() -> Self {
        Self { queues: IndexMap::new(), turn: 0, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, source: String, element: T) {
        self.queues.entry(source).or_default().push_back(element);
        self.len += 1;
    }

    pub fn take(&mut self, most: usize) -> Vec<T> {
        let mut taken = Vec::new();
        while taken.len() < most && !self.queues.is_empty() {
            self.turn %= self.queues.len();
            taken.extend(self.queues[self.turn].pop_front());
            if self.queues[self.turn].is_empty() {
                self.queues.shift_remove_index(self.turn);
            } else {
                self.turn += 1;
            }
        }
        self.len -= taken.len();
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_backlog_starves_nobody_and_the_first_turn_rotates() {
        let mut turns = Turns::new();
        (0..5).for_each(|number| turns.push("a".into(), format!("a{number}")));
        ["b0", "b1", "c0"].iter().for_each(|name| turns.push(name[..1].into(), (*name).to_owned()));
        assert_eq!(turns.take(2), ["a0", "b0"]);
        assert_eq!(turns.take(2), ["c0", "a1"]);
        assert_eq!(turns.take(9), ["b1", "a2", "a3", "a4"]);
        assert_eq!(turns.len(), 0);
    }
}
