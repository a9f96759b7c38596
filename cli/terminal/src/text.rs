//! Text, numbers and times as people read them.

use std::fmt::Write;

use jiff::Timestamp;

/// One line that a terminal shows and does not obey, whatever a crawled page put into it.
pub fn printable(text: &str) -> String {
    escape(&text.trim_end().replace("\r\n", " ").replace(['\n', '\t'], " "), &[])
}

/// Control characters, and those that reorder a line, become JSON escapes, so JSON keeps its meaning.
pub(super) fn escape(text: &str, kept: &[char]) -> String {
    let is_obeyed = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::with_capacity(text.len()), |mut safe, c| {
        if is_obeyed(c) && !kept.contains(&c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
        safe
    })
}

/// `1,234,567`.
pub fn count(number: impl Into<u64>) -> String {
    let mut text = number.into().to_string();
    for comma in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(comma, ',');
    }
    text
}

/// `1 batch`, or `1,200 batches`.
pub fn plural(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// The time from `start` until `end`, or until now, in two units at most: `3m12s`.
pub fn elapsed(start: Option<Timestamp>, end: Option<Timestamp>) -> String {
    let Some(start) = start else { return String::new() };
    match end.unwrap_or_else(Timestamp::now).duration_since(start).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// `3m12s ago`, or `in 5h0m`.
pub fn age(time: Option<Timestamp>) -> String {
    match time {
        // Clocks differ a little, and what has just happened must not seem to lie ahead.
        Some(time) if time.duration_since(Timestamp::now()).as_secs() > 2 => {
            format!("in {}", elapsed(Some(Timestamp::now()), Some(time)))
        }
        Some(_) => format!("{} ago", elapsed(time, None)),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_obeys_is_left() {
        let hostile = "a\x1b]0;t\x07b\u{9b}2J\rc\x7f\u{202e}d\r\ne\tf é\n";
        assert_eq!(printable(hostile), r"a\u001b]0;t\u0007b\u009b2J\u000dc\u007f\u202ed e f é");
    }

    #[test]
    fn a_time_has_its_two_largest_units() {
        let after = |seconds| elapsed(Some(Timestamp::UNIX_EPOCH), Timestamp::from_second(seconds).ok());
        assert_eq!([-5, 59, 192, 7260, 180_000].map(after), ["0s", "59s", "3m12s", "2h1m", "2d2h"]);
    }
}
