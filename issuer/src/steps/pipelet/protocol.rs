//! The lines that pass between an issuer and a pipelet.

use std::io::Write as _;

use serde_json::{Value, json};

use crate::{
    block::{InputInfo, MAX_ITEM_BYTES},
    expr,
    json::{self, Fault, Item, Member},
};

/// A request, less its number. Each has `items`, so a program that only maps them answers every method rightly.
pub fn body(method: &str, fields: Value) -> Vec<u8> {
    let mut request = json!({"method": method, "items": []});
    request.as_object_mut().into_iter().zip(fields.as_object()).for_each(|(all, more)| all.extend(more.clone()));
    request.to_string().into_bytes().split_off(1)
}

pub fn push_consume_body<'a>(out: &mut Vec<u8>, items: impl Iterator<Item = &'a [u8]>) {
    out.extend_from_slice(br#""method":"consume","items":"#);
    expr::push_array(out, items);
    out.push(b'}');
}

/// The body of `start_input` or `end_input`.
pub fn input_body(method: &str, input: &InputInfo) -> Vec<u8> {
    let job = input.job.as_deref();
    let info = json!({
        "key": input.key,
        "source": input.source,
        "spider": job.map(|job| &job.spider),
        "args": job.map_or(json!({}), |job| json!(job.args)),
        "tags": job.map_or(json!([]), |job| json!(job.tags)),
        "outcome": job.map(|job| &job.outcome),
        "stats": job.map_or(json!({}), |job| json!(job.stats)),
    });
    body(method, json!({"info": info}))
}

pub fn push_request(out: &mut Vec<u8>, call: u64, push_body: impl FnOnce(&mut Vec<u8>)) {
    let _ = write!(out, r#"{{"call":{call},"#);
    push_body(out);
    out.push(b'\n');
}

#[derive(Debug)]
pub struct Reply {
    pub call: u64,
    /// Whether further replies to this call follow.
    pub more: bool,
    /// The items, each ended by a line break, or why the call failed.
    pub items: Result<Vec<u8>, String>,
    /// The whole line, for the first call, which is `describe`.
    pub line: Vec<u8>,
}

/// None for a line that is not meant as a reply, such as something printed while debugging.
pub fn parse(line: &[u8], members: &mut Vec<Member>) -> Option<Reply> {
    members.clear();
    if let Err(fault) = json::scan(line, members) {
        let number = line.strip_prefix(br#"{"reply":"#)?.split(|byte| *byte == b',').next()?;
        let items = Err(format!("its reply is {fault}"));
        return Some(Reply { call: whole_number(number)?, more: false, items, line: Vec::new() });
    }
    let reply = Item { text: line, members };
    let call = whole_number(reply.get("reply")?)?;
    let items = match reply.get("error").filter(|error| *error != b"null") {
        Some(error) => {
            let mut text = Vec::new();
            json::push_identity(&mut text, error);
            Err(String::from_utf8_lossy(&text).into_owned())
        }
        None => item_lines(reply.get("items")?),
    };
    let more = items.is_ok() && reply.get("more") == Some(b"true");
    Some(Reply { call, more, items, line: if call == 0 { line.to_vec() } else { Vec::new() } })
}

fn whole_number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

fn item_lines(list: &[u8]) -> Result<Vec<u8>, String> {
    if !list.starts_with(b"[") && list != b"null" {
        return Err(format!("the items in its reply are {}, not an array", expr::kind(list)));
    }
    let mut lines = Vec::with_capacity(list.len());
    for item in json::elements(list).filter(|item| *item != b"null") {
        if !item.starts_with(b"{") {
            return Err(format!("it gave {} as an item, not an object", expr::kind(item)));
        }
        if item.len() > MAX_ITEM_BYTES {
            return Err(format!("it gave an item {}", Fault::TooLong));
        }
        lines.extend_from_slice(item);
        lines.push(b'\n');
    }
    Ok(lines)
}
