//! Runs steps over streams of blocks, with real Python.

mod declarative;
mod faults;
mod pipelets;
mod validate;

use std::{fs, sync::Arc};

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use sluice_model::{Counts, Storage, issuer::PipelineSpec};
use tempfile::TempDir;

use super::Steps;
use crate::{
    Error,
    block::{Block, Blocks, InputInfo, Ledger, Mark, Origin, Reject},
};

struct Rig(TempDir);

#[derive(Debug, Default)]
struct Made {
    items: Vec<String>,
    rejects: Vec<Reject>,
    counts: Counts,
    marks: Vec<Mark>,
    largest_block: usize,
}

/// One input, in blocks of seven records.
fn input(key: &str, lines: impl IntoIterator<Item = impl ToString>) -> Vec<Block> {
    let info = Arc::new(InputInfo { key: key.into(), source: "s".into(), ..InputInfo::default() });
    let new = |mark| Block::new(Arc::clone(&info), mark, Ledger::default());
    let mut blocks = vec![new(Mark::End)];
    for (line, text) in (1..).zip(lines) {
        let block = blocks.last_mut().unwrap();
        block.push(text.to_string().as_bytes(), Origin { line, ..Origin::default() }).unwrap();
        block.ledger.counts.read += 1;
        if line % 7 == 0 {
            block.mark = Mark::After(line);
            blocks.push(new(Mark::End));
        }
    }
    blocks
}

fn numbered(count: u64) -> Vec<Block> {
    input("in/a", (0..count).map(|n| json!({"n": n})))
}

impl Rig {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The fields of a spec with one pipelet, whose class has this body. `here` is a folder of its own.
    fn pipelet(&self, body: &str, mut settings: Value) -> Value {
        let path = self.0.path().join("step.py");
        let head = "import os, pathlib, re, subprocess, threading, time\nfrom sluice import PipeletV1\n\
                    here = pathlib.Path(__file__).parent\nclass Step(PipeletV1):";
        fs::write(&path, format!("{head}{body}\n")).unwrap();
        settings["python"] = json!(path);
        json!({"steps": [{"pipelet": settings}]})
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    async fn start(&self, mut fields: Value) -> Result<Steps, Error> {
        fields["input"] = json!({"files": {"folder": "in"}});
        let spec: PipelineSpec = serde_json::from_value(fields).unwrap();
        Steps::of(&spec.try_into().unwrap(), &Storage::default(), self.0.path()).await
    }

    async fn stream(&self, fields: Value, blocks: Vec<Block>) -> Blocks {
        self.start(fields).await.unwrap().apply(stream::iter(blocks).map(Ok).boxed())
    }

    async fn run(&self, fields: Value, blocks: Vec<Block>) -> Made {
        gather(self.stream(fields, blocks).await).await.unwrap()
    }

    async fn stall(&self, fields: Value, blocks: Vec<Block>) -> String {
        match gather(self.stream(fields, blocks).await).await {
            Err(Error::Stalled(reason)) => reason,
            other => panic!("it did not stall: {other:?}"),
        }
    }
}

/// Checks that the counts add up wherever a commit may follow.
async fn gather(mut blocks: Blocks) -> Result<Made, Error> {
    let mut made = Made::default();
    while let Some(block) = blocks.next().await.transpose()? {
        made.items.extend(block.items().map(|(item, _)| String::from_utf8(item.text.to_vec()).unwrap()));
        made.counts += Counts { issued: block.items().len() as u64, ..block.ledger.counts };
        assert!(block.mark == Mark::Within || made.counts.add_up(), "{:?}", made.counts);
        made.largest_block = made.largest_block.max(block.bytes());
        made.marks.push(block.mark);
        made.rejects.extend(block.ledger.rejects);
    }
    Ok(made)
}

impl Made {
    fn field(&self, name: &str) -> Vec<Value> {
        self.items.iter().map(|item| serde_json::from_str::<Value>(item).unwrap()[name].take()).collect()
    }

    fn rejected_lines(&self) -> Vec<u64> {
        self.rejects.iter().map(|reject| reject.line).collect()
    }

    fn commit_points(&self) -> Vec<Mark> {
        self.marks.iter().copied().filter(|mark| *mark != Mark::Within).collect()
    }
}
