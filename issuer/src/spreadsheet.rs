//! Keeps a spreadsheet from running a text cell of a CSV as a formula.

/// Whether a spreadsheet would run this text. A negative number is no formula.
fn is_formula(cell: &str) -> bool {
    let is_plain = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let is_number = cell.strip_prefix('-').is_some_and(is_plain) && cell.parse::<f64>().is_ok();
    (cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@'])) && !is_number
}

pub(crate) fn with_formula_guard(cell: String) -> String {
    if is_formula(&cell) { format!("'{cell}") } else { cell }
}

/// A cell that is read, without the apostrophe that was written before a formula.
pub(crate) fn without_formula_guard(cell: &[u8]) -> &[u8] {
    cell.strip_prefix(b"'").filter(|rest| std::str::from_utf8(rest).is_ok_and(is_formula)).unwrap_or(cell)
}
