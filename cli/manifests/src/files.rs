//! From a path on the command line to the documents in its files.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{
    Fault,
    yaml::{self, Document},
};

/// Ten times the largest object that Kubernetes stores.
const MAX_FILE_BYTES: u64 = 16 << 20;

pub struct File {
    pub name: String,
    pub documents: Vec<Document>,
}

pub fn name(path: &Path) -> String {
    if path == "-" { "<stdin>".into() } else { path.display().to_string() }
}

/// A folder stands for its own `.yaml`, `.yml` and `.json` files and not for its subfolders, as in kubectl.
pub fn read(path: &Path) -> Vec<Result<File, Fault>> {
    if path == "-" || !path.is_dir() {
        return vec![read_file(path)];
    }
    let paths = match manifests_in(path) {
        Ok(paths) => paths,
        Err(error) => return vec![Err(Fault::in_file(&name(path), format!("cannot list the folder: {error}")))],
    };
    let mut files: Vec<_> = paths.iter().map(|path| read_file(path)).collect();
    let patches: Vec<_> = files.iter().flatten().flat_map(patches).map(|patch| path.join(patch)).collect();
    files.retain(|file| !file.as_ref().is_ok_and(|file| patches.iter().any(|patch| patch == Path::new(&file.name))));
    files
}

fn manifests_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_manifest = [".yaml", ".yml", ".json"].iter().any(|extension| name.ends_with(extension));
        if is_manifest && !name.starts_with('.') && !entry.path().is_dir() {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// The files that a kustomization names as patches. They look like our objects, but are only parts of them.
fn patches(file: &File) -> Vec<String> {
    let is_kustomization = Path::new(&file.name).file_stem().is_some_and(|stem| stem == "kustomization");
    let Some(Document { value, .. }) = file.documents.first().filter(|_| is_kustomization) else { return Vec::new() };
    let listed = ["patches", "patchesStrategicMerge"].into_iter().filter_map(|key| value[key].as_array()).flatten();
    listed.filter_map(|patch| patch["path"].as_str().or(patch.as_str())).map(str::to_owned).collect()
}

fn read_file(path: &Path) -> Result<File, Fault> {
    let name = name(path);
    let text = if path == "-" { read_text(io::stdin()) } else { fs::File::open(path).and_then(read_text) };
    let text = text.map_err(|error| {
        let message = match error.kind() {
            io::ErrorKind::NotFound => "does not exist; name a manifest file, a folder of them, or -".into(),
            io::ErrorKind::InvalidData => "is not UTF-8 text; save it as UTF-8".into(),
            io::ErrorKind::FileTooLarge => format!("is over the limit of {} MiB; split it", MAX_FILE_BYTES >> 20),
            _ => format!("cannot be read: {error}"),
        };
        Fault::in_file(&name, message)
    })?;
    match yaml::parse(&text) {
        Ok(documents) => Ok(File { name, documents }),
        Err(error) => Err(Fault { file: name, line: Some(error.line), message: error.message }),
    }
}

fn read_text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    if decoder.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    String::from_utf8(bytes).map_err(|_| io::ErrorKind::InvalidData.into())
}
