//! Finds the exception in a Python traceback, where it comes last and a message that is cut would lose it.

const HEADING: &str = "Traceback (most recent call last):";

/// What stands before the first traceback in `text`, and the last one's exception with all that follows it.
fn split(text: &str) -> Option<(&str, &str)> {
    let (before, _) = text.split_once(HEADING)?;
    let (_, mut rest) = text.rsplit_once(HEADING)?;
    loop {
        (_, rest) = rest.split_once('\n')?;
        if !rest.starts_with(char::is_whitespace) {
            return Some((before, rest.trim_end())).filter(|_| !rest.is_empty());
        }
    }
}

/// The exception of the last traceback in `text`, with all that follows it.
pub fn exception_in(text: &str) -> Option<&str> {
    split(text).map(|(_, exception)| exception)
}

/// `text` on one line, with a traceback's exception in the place of the traceback.
pub fn headline(text: &str) -> String {
    let line = match split(text) {
        // The exception has been put first.
        Some((before, exception)) if before.contains(exception.lines().next().unwrap_or_default()) => before.to_owned(),
        Some((before, exception)) => format!("{before}{exception}"),
        // Its exception was put first, and its end was cut.
        None => text.split(HEADING).next().filter(|before| !before.is_empty()).unwrap_or(text).to_owned(),
    };
    line.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_headline_has_the_whole_of_the_last_exception_and_no_frame() {
        let frames = format!("{HEADING}\n  File \"a.py\", line 1\n    f()\n");
        for (text, wanted) in [
            (format!("failed: {frames}KeyError: 'price'"), "failed: KeyError: 'price'"),
            (format!("{frames}ValueError: bad price:\n'n/a'\n"), "ValueError: bad price: 'n/a'"),
            (format!("{frames}KeyError: 1\n\nDuring handling:\n\n{frames}OSError: 2"), "OSError: 2"),
            (format!("failed: KeyError: 1\n{frames}KeyError: 1"), "failed: KeyError: 1"),
            (format!("failed: KeyError: 1\n{frames}"), "failed: KeyError: 1"),
            ("no\ntraceback".to_owned(), "no traceback"),
        ] {
            assert_eq!(headline(&text), wanted);
        }
    }
}
