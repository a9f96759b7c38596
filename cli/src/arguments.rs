//! Lets kubectl's flags stand before the command too, as in `sluice -n crawls list` and in aliases.

use std::ffi::OsString;

const FLAGS: [&str; 5] = ["-n", "--namespace", "--context", "--kubeconfig", "--storage"];

/// Moves them behind the command, which is where each command declares those that it takes.
pub fn reordered(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<_> = arguments.collect();
    let mut end = 1;
    while let Some(word) = words.get(end).and_then(|word| word.to_str()) {
        match word.split_once('=') {
            Some((flag, _)) if FLAGS.contains(&flag) => end += 1,
            None if FLAGS.contains(&word) => end += 2,
            _ => break,
        }
    }
    let command = if words.get(end).is_some_and(|word| word == "rejects") { 2 } else { 1 };
    if let Some(leading) = words.get_mut(1..end + command) {
        leading.rotate_right(command);
    }
    words
}
