//! Takes secrets out of whatever a pipelet prints or raises.

use std::fmt::Write as _;

use regex::Regex;

#[derive(Clone, Debug, Default)]
pub struct Redactor(Vec<Regex>);

impl Redactor {
    /// Hides `secret` as it is, and as a URL, JSON or Python's `repr` would escape it. Logs are read a line at a time,
    /// so each of its lines is hidden on its own.
    pub fn add(&mut self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| line.chars().any(char::is_alphanumeric));
        let mut lines: Vec<_> = lines.collect();
        if lines.is_empty() {
            lines.extend(Some(secret.trim()).filter(|whole| !whole.is_empty()));
        }
        for line in lines {
            // A very long line is hidden piece by piece, which keeps each pattern within the limits of the crate.
            let characters: Vec<_> = line.chars().map(spellings).collect();
            let pieces = characters.chunks(characters.len().div_ceil(characters.len().div_ceil(256)));
            self.0.extend(pieces.map(|piece| Regex::new(&piece.concat()).expect("a short pattern of literals")));
        }
    }

    pub fn hide(&self, text: &str) -> String {
        // Found before any is replaced, since one secret may hold another.
        let mut spans: Vec<_> = self.0.iter().flat_map(|secret| secret.find_iter(text).map(|m| m.range())).collect();
        spans.sort_unstable_by_key(|span| span.start);
        let (mut out, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                out.push_str(&text[done..span.start]);
                out.push_str("[hidden]");
            }
            done = done.max(span.end);
        }
        out + &text[done..]
    }
}

fn spellings(character: char) -> String {
    let plain = regex::escape(character.encode_utf8(&mut [0; 4]));
    if character.is_ascii_alphanumeric() {
        return plain;
    }
    let (mut percent, mut bytes, mut units) = (String::new(), String::new(), String::new());
    for byte in character.encode_utf8(&mut [0; 4]).bytes() {
        let _ = write!(percent, "%{byte:02x}").and(write!(bytes, r"\\+x{byte:02x}"));
    }
    for unit in character.encode_utf16(&mut [0; 2]) {
        let _ = write!(units, r"\\+u{unit:04x}");
    }
    let short = match character {
        ' ' => r"|\+",
        '\t' => r"|\\+t",
        _ => "",
    };
    format!(r"(?:(?i:{percent}|{bytes}|{units})|\\*{plain}{short})")
}

#[cfg(test)]
mod tests {
    use super::Redactor;

    #[test]
    fn a_secret_is_hidden_however_it_is_escaped() {
        let mut redactor = Redactor::default();
        ["p/w", "p/w \"é\\9\n", "BEGIN\n{\nsecond line", ""].into_iter().for_each(|secret| redactor.add(secret));
        let spelled =
            [r#"p/w "é\9"#, "p%2Fw+%22%C3%A9%5C9", r#"p\/w \"\u00e9\\9"#, r#"p/w "\xc3\xa9\\9"#, "second line"];
        for text in spelled {
            assert_eq!(redactor.hide(&format!("{{key={text}&")), "{key=[hidden]&");
        }
    }
}
