//! JSON as bytes. Nothing here builds a tree, which is what keeps it fast and keeps values as they were written.

mod item;
mod scan;
mod text;
mod walk;

#[cfg(test)]
mod tests;

pub use item::{Edit, Item};
pub use scan::{Fault, MAX_DEPTH, Member, is_value, scan, tidy};
pub use text::{identity, push_compact, push_identity, push_quoted, quoted, unescape};
pub use walk::{elements, field, members};
