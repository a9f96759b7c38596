//! What a spider makes of its input: start URLs, or arguments.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Write},
};

use sha2::{Digest, Sha256};
use sluice_issuer::{
    expr::Expr,
    json::{self, Item},
};
use sluice_model::messages::SpiderJob;

use crate::{Error, job::files::Files};

fn for_each_item(files: &Files, mut take: impl FnMut(Item<'_>) -> io::Result<()>) -> io::Result<()> {
    let mut members = Vec::new();
    BufReader::new(File::open(files.input())?).split(b'\n').try_for_each(|line| {
        let text = line?;
        members.clear();
        json::scan(&text, &mut members).map_err(|fault| io::Error::other(fault.to_string()))?;
        take(Item { text: &text, members: &members })
    })
}

/// Writes a line of `[URL, ITEM]` for each item. It is for the launcher to say which URLs Scrapy can fetch.
pub(in crate::job) fn write_start_urls(expression: &str, files: &Files) -> Result<(), Error> {
    let expression = Expr::new(expression).map_err(Error::during("spider.startUrl"))?;
    let write = || {
        let mut file = BufWriter::new(File::create(files.start_urls())?);
        for_each_item(files, |item| {
            let url = expression.eval(item).unwrap_or(b"null".as_slice().into());
            [b"[", &*url, b",", item.text, b"]\n"].iter().try_for_each(|text| file.write_all(text))
        })?;
        file.flush()
    };
    write().map_err(Error::during("cannot write the start URLs"))
}

/// Adds the fields of the part's one item to the arguments, as `each` gives them. Returns the job's identity, which
/// follows the item from run to run, wherever it stands in the list.
pub(in crate::job) fn take_arguments(spider: &mut SpiderJob, files: &Files) -> Result<String, Error> {
    let mut fields = std::collections::BTreeMap::new();
    let text = |value: &[u8]| if value == b"null" { String::new() } else { json::identity(value) };
    let collect = |item: Item<'_>| {
        fields.extend(item.fields().map(|(name, value)| (json::identity(name), text(value))));
        Ok(())
    };
    for_each_item(files, collect).map_err(Error::during("cannot read the input"))?;
    if let Some(name) = fields.keys().find(|name| name.is_empty() || name.contains('=')) {
        return Err(Error(format!("argsFromInput: the field {name:?} cannot name an argument; rename it")));
    }
    let digest = Sha256::digest(serde_json::json!(fields).to_string());
    fields.append(&mut spider.args);
    spider.args = fields;
    Ok(digest[..8].iter().fold("input-".to_owned(), |identity, byte| format!("{identity}{byte:02x}")))
}
