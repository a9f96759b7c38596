//! The seam between a file's content and its records. A format is one [`Decoder`] and a line in [`decoder`].

use std::{
    io::{self, Cursor, Read},
    mem,
    path::Path,
    sync::Arc,
};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use sluice_model::issuer::{InputFormat, Reading};

use super::{
    csv::Csv,
    inflate::{Content, fill, is_last},
    json::Json,
    parquet::Parquet,
    records::Collector,
};

/// How much of the content tells its format.
const START_BYTES: usize = 64;

pub(super) trait Decoder: Send {
    /// Reads about `bytes` more, and adds the records that this finishes. Gives false at the end.
    ///
    /// `WouldBlock` asks for the next chunk, and an error that holds a [`crate::Error`] ends the run. Any other is
    /// damage at the collector's line, and sets the file aside. The records must not depend on how the content is cut
    /// into reads, because a restart skips them by number.
    fn read(&mut self, bytes: usize, records: &mut Collector) -> io::Result<bool>;
}

/// What a decoder may know besides the content.
pub(super) struct File {
    /// In lower case, without the extension of its compression.
    pub name: String,
    pub reading: Reading,
    pub scratch: Arc<Path>,
}

fn decoder(format: InputFormat, content: Content, file: &File) -> Box<dyn Decoder> {
    match format {
        InputFormat::Json => Box::new(Json::new(content, file)),
        InputFormat::Csv => Box::new(Csv::new(content, file)),
        InputFormat::Parquet => Box::new(Parquet::new(content, file)),
    }
}

/// The content as UTF-8. A byte-order mark counts for more than `encoding`.
pub(super) fn text(content: Content, encoding: Option<&'static Encoding>) -> Content {
    let mut builder = DecodeReaderBytesBuilder::new();
    Box::new(
        builder.encoding(encoding).bom_override(true).utf8_passthru(encoding.is_none()).strip_bom(true).build(content),
    )
}

/// Reads the start of the content, and then is the decoder that this calls for.
pub(super) struct Opening {
    file: File,
    start: Vec<u8>,
    rest: Content,
    chosen: Option<Box<dyn Decoder>>,
}

impl Opening {
    pub fn new(content: Content, key: &str, reading: Reading, scratch: Arc<Path>) -> Self {
        let mut name = key.to_lowercase();
        let compression = [".gz", ".gzip", ".zst", ".zstd"].into_iter().find(|end| name.ends_with(end));
        name.truncate(name.len() - compression.map_or(0, str::len));
        Self { file: File { name, reading, scratch }, start: Vec::new(), rest: content, chosen: None }
    }
}

impl Decoder for Opening {
    fn read(&mut self, bytes: usize, records: &mut Collector) -> io::Result<bool> {
        if let Some(decoder) = &mut self.chosen {
            return decoder.read(bytes, records);
        }
        let missing = START_BYTES - self.start.len();
        let result = fill(&mut self.start, &mut self.rest, missing);
        let rest: Content = match (is_last(&result), result) {
            (true, result) => Box::new(Ended(result.err())),
            (false, result) => result.map(|_| mem::replace(&mut self.rest, Box::new(io::empty())))?,
        };
        let format = format_of(&self.start, &self.file).map_err(io::Error::other)?;
        let content = Box::new(Cursor::new(mem::take(&mut self.start)).chain(rest));
        self.chosen.insert(decoder(format, content, &self.file)).read(bytes, records)
    }
}

/// The rest of a content that ended within its start, perhaps with damage.
struct Ended(Option<io::Error>);

impl Read for Ended {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

fn format_of(start: &[u8], file: &File) -> Result<InputFormat, String> {
    let text = encoding_rs::UTF_8.decode(start).0;
    let mut marks = text.chars().filter(|c| !c.is_whitespace());
    let shown = match (start, marks.next(), marks.next()) {
        ([b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..], ..) => {
            return Err(
                "it is a workbook, such as an .xlsx, or a zip archive; save it as CSV UTF-8, or unpack it".into()
            );
        }
        ([b'P', b'A', b'R', b'1', 0x15, ..], ..) => Some(InputFormat::Parquet),
        (_, Some('{'), Some('"' | '}')) | (_, Some('['), Some('{' | ']')) => Some(InputFormat::Json),
        _ => None,
    };
    match (file.reading.format, shown) {
        (Some(set), Some(shown)) if set != shown => {
            Err(format!("it is {}, but format is {}; correct that, or leave it out", shown.name(), set.name()))
        }
        (Some(format), _) | (None, Some(format)) => Ok(format),
        (None, None) => Ok(match file.name.rsplit('.').next() {
            Some("csv" | "tsv") => InputFormat::Csv,
            Some("parquet") => InputFormat::Parquet,
            _ => InputFormat::Json,
        }),
    }
}
