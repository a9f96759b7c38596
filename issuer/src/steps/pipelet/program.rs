//! Starts a pipelet's processes and brings each to where it can take items.

use std::{collections::BTreeMap, ffi::OsString, fs, io, path::Path, process::Command, time::Duration};

use serde_json::{Value, json};
use sluice_model::{Storage, issuer::Pipelet};
use sluice_store::scratch::ScratchFolder;

use super::{
    Description, files,
    process::{Event, Process},
    protocol::{self, Reply},
    secrets::Redactor,
};
use crate::Error;
use crate::traceback;

macro_rules! embed {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../../../python/", $path)))),*] };
}

/// The host, then the SDK. They are unpacked at each start, so the user's image needs nothing of ours.
const PYTHON: &[(&str, &str)] = &embed![
    "pipelet_host.py",
    "sluice/__init__.py",
    "sluice/_calls.py",
    "sluice/_codec.py",
    "sluice/_files.py",
    "sluice/_host.py",
    "sluice/_loading.py",
    "sluice/_logs.py",
    "sluice/_pipelet.py",
    "sluice/testing.py",
    "squirro/common/config.py",
    "squirro/sdk/__init__.py",
    "squirro/sdk/pipelet.py",
];

/// Imports and models take long to load, however quick a call must be.
const LEAST_START_TIME: Duration = Duration::from_secs(60);

/// The longest reason that a reject or a status gets. A traceback's end says the most.
const MAX_REASON_BYTES: usize = 8 << 10;

pub struct Program {
    /// The step, as `steps[0].pipelet`.
    pub field: String,
    pub spec: Pipelet,
    pub folder: ScratchFolder,
    words: Vec<OsString>,
    env: Vec<(String, String)>,
    redactor: Redactor,
    init: Vec<u8>,
}

impl Program {
    pub fn new(field: String, spec: &Pipelet, env: Vec<(String, String)>, scratch: &Path) -> Result<Self, Error> {
        let folder = ScratchFolder::new_in(scratch)?;
        let words = match &spec.python {
            Some(target) => {
                let python = folder.path().join("python");
                unpack(&python)?;
                vec!["python3".into(), python.join(PYTHON[0].0).into(), target.into()]
            }
            None => spec.command.iter().flatten().map(OsString::from).collect(),
        };
        Ok(Self { field, spec: spec.clone(), folder, words, env, redactor: Redactor::default(), init: Vec::new() })
    }

    /// Checks the config, and gives the first process.
    pub async fn prepare(&mut self, storage: &Storage) -> Result<(Process, Description), Error> {
        let secrets = self.read_secrets()?;
        secrets.values().for_each(|secret| self.redactor.add(secret));
        let (process, description) = self.describe().await?;
        let config = description.configure(&self.spec.config, &secrets);
        let config = config.map_err(|invalid| Error::Stalled(invalid.under(&self.field).to_string()))?;
        let passwords = description.arguments.iter().filter(|argument| argument.is_password());
        passwords.filter_map(|argument| config.get(&argument.name)?.as_str()).for_each(|text| self.redactor.add(text));
        process.hide(self.redactor.clone());
        let (field, copy) = (format!("{}.files", self.field), self.folder.path().join("files"));
        let root = match &self.spec.files {
            Some(files) => Value::from(files::root(&field, files, storage, copy).await?.to_string_lossy()),
            None => Value::Null,
        };
        self.init = protocol::body("init", json!({"config": config, "files": root, "threads": self.spec.threads}));
        Ok((process, description))
    }

    fn read_secrets(&self) -> Result<BTreeMap<String, String>, Error> {
        let mut values = BTreeMap::new();
        for (name, key) in &self.spec.secrets {
            let local = name.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_");
            let in_spec = || self.env.iter().rfind(|(name, _)| *name == local).map(|(_, value)| value.clone());
            let value = key.read(&local).or_else(in_spec).ok_or_else(|| {
                Error::Stalled(format!(
                    "{}.secrets.{name} has no value; add its key to the Secret, or in a local run set {local}",
                    self.field
                ))
            })?;
            values.insert(name.clone(), value);
        }
        Ok(values)
    }

    pub async fn describe(&self) -> Result<(Process, Description), Error> {
        let (program, arguments) = self.words.split_first().ok_or_else(|| self.stalled("names no program", ""))?;
        let mut command = Command::new(program);
        command.args(arguments).envs(self.env.iter().cloned());
        // It gets its own secrets in its config, and has no business with those of other steps.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SLUICE_SECRET_"))
        {
            command.env_remove(name);
        }
        let mut process = Process::start(command, &self.field, self.redactor.clone()).await.map_err(|error| {
            let advice = format!("{error}; put it on PATH, or set image to one that has it");
            self.stalled(&format!("cannot run {}", program.display()), &advice)
        })?;
        let reply = self.ask(&mut process, 0, &protocol::body("describe", Value::Null)).await?;
        let description = serde_json::from_slice(&reply.line)
            .map_err(|error| self.stalled("has arguments that cannot be read", &error.to_string()))?;
        Ok((process, description))
    }

    pub async fn init(&self, mut process: Process) -> Result<Process, Error> {
        self.ask(&mut process, 1, &self.init).await.map(|_| process)
    }

    /// A further process, ready for items.
    pub async fn launch(&self) -> Result<Process, Error> {
        self.init(self.describe().await?.0).await
    }

    async fn ask(&self, process: &mut Process, call: u64, body: &[u8]) -> Result<Reply, Error> {
        let mut line = Vec::new();
        protocol::push_request(&mut line, call, |out| out.extend_from_slice(body));
        process.send(line);
        let answer = async {
            loop {
                match process.next_event().await {
                    Event::Replies(replies) => match replies.into_iter().find(|reply| reply.call == call) {
                        Some(Reply { items: Err(error), .. }) => return Err(error),
                        Some(reply) => return Ok(reply),
                        None => {}
                    },
                    Event::Ended(how) => return Err(how),
                }
            }
        };
        let limit = self.spec.timeout.0.max(LEAST_START_TIME);
        let silent = |_| Err(format!("no reply in {limit:?}; raise timeout, and make sure that each reply is flushed"));
        let answer = tokio::time::timeout(limit, answer).await.unwrap_or_else(silent);
        answer.map_err(|why| self.stalled("could not start", &why))
    }

    /// A message that names the step. Everything that a pipelet says reaches a reject or a status through this.
    pub fn reason(&self, what: &str, why: &str) -> String {
        let why = self.redactor.hide(why);
        // The exception goes first, since it is the end of a message that gets cut.
        let why = match traceback::exception_in(&why) {
            Some(exception) => format!("{}\n{why}", &exception[..exception.floor_char_boundary(MAX_REASON_BYTES / 4)]),
            None => why.to_string(),
        };
        let name = self.spec.python.as_ref().or(self.spec.command.iter().flatten().next()).map_or("", |name| name);
        if why.len() <= MAX_REASON_BYTES {
            return format!("{} ({name}) {what}: {why}", self.field);
        }
        let start = &why[..why.floor_char_boundary(MAX_REASON_BYTES / 2)];
        let end = &why[why.floor_char_boundary(why.len() - MAX_REASON_BYTES / 2)..];
        format!("{} ({name}) {what}: {start}\n[...]\n{end}", self.field)
    }

    pub fn timed_out(&self) -> String {
        format!("it timed out after {:?}; mend it, or raise timeout", self.spec.timeout.0)
    }

    pub fn stalled(&self, what: &str, why: &str) -> Error {
        Error::Stalled(self.reason(what, why))
    }
}

fn unpack(folder: &Path) -> io::Result<()> {
    PYTHON.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)
    })
}
