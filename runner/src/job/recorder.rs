//! Keeps a job's items, log and record in storage while it runs, through outages.

use std::{
    cell::{Cell, RefCell},
    io::{self, Write},
    time::Duration,
};

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use jiff::Timestamp;
use sluice_issuer::Coverage;
use sluice_model::{
    Object,
    checks::Figures,
    messages::{JobSpec, Work},
};
use sluice_store::{Error as StoreError, JobRecord, JobWriter, Jobs, count_items};
use tokio::{
    sync::{Notify, OnceCell},
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{checks::Judged, files::Files, issuer_task::patience, items::ItemsFile, log::Log};
use crate::{Error, OUTAGE_LIMIT};

const POLL: Duration = Duration::from_millis(200);
/// Well under a heartbeat, so that after an outage the job speaks before a reader gives it up.
const MAX_BACKOFF: Duration = Duration::from_secs(3);
const MIN_AGE: Duration = Duration::from_secs(1);
const MAX_AGE: Duration = Duration::from_secs(30);
const LOG_PIECE_BYTES: usize = 1 << 20;

pub(super) struct Recorder<'a> {
    spec: &'a JobSpec,
    files: &'a Files,
    log: &'a Log,
    pub jobs: Jobs,
    started: Timestamp,
    writer: OnceCell<JobWriter>,
    batch_added: Notify,
    items: Cell<u64>,
    /// Away on another thread while a batch is cut.
    coverage: Cell<Coverage>,
    log_pieces: Cell<u32>,
    /// The piece of the log that is being stored. It is kept, in case that is cut short.
    log_piece: RefCell<Option<Bytes>>,
}

impl<'a> Recorder<'a> {
    pub async fn open(spec: &'a JobSpec, files: &'a Files, log: &'a Log) -> Result<Self, Error> {
        let store = sluice_store::open(&spec.storage, "").await.map_err(explain)?;
        Ok(Self {
            spec,
            files,
            log,
            jobs: Jobs::new(store, &spec.namespace),
            started: Timestamp::now(),
            writer: OnceCell::new(),
            batch_added: Notify::new(),
            items: Cell::default(),
            coverage: Coverage::new(spec.checks.as_ref()).map_err(Error::during("checks.coverage"))?.into(),
            log_pieces: Cell::default(),
            log_piece: RefCell::default(),
        })
    }

    pub fn items(&self) -> u64 {
        self.items.get()
    }

    /// Of the items that were stored. It is asked once, at the end.
    pub fn figures(&self) -> Figures {
        Figures { stats: self.stats(), ..self.coverage.take().figures() }
    }

    /// Stores the first record, unless that has been done.
    pub async fn start(&self) -> Result<&JobWriter, Error> {
        self.writer.get_or_try_init(|| self.patiently(async || self.jobs.start(self.first_record()).await)).await
    }

    fn first_record(&self) -> JobRecord {
        let (spec, progress) = (self.spec, self.files.progress().unwrap_or_default());
        let spider = if let Work::Spider(spider) = &spec.work { Some(spider) } else { None };
        let name = match &spec.work {
            Work::Spider(spider) => spider.name.clone(),
            Work::Command(_) => spec.task.clone(),
            // It has no items to select, and one named after the spider that it reads would wait for itself.
            Work::Issuer(_) => String::new(),
        };
        let canonical_name = spider.and_then(|spider| spider.canonical_name.clone()).or(progress.canonical_name);
        JobRecord {
            spider: name.clone(),
            canonical_name: canonical_name.unwrap_or(name),
            classes: progress.classes,
            args: spider.map(|spider| spider.args.clone()).unwrap_or_default(),
            started: self.started,
            ..new_record(spec)
        }
    }

    /// Returns once the job has exited and all its items are stored.
    pub async fn follow(&self, exited: &CancellationToken) -> Result<(), Error> {
        let record = async {
            while !self.writer.initialized() && self.files.progress().is_none() && !exited.is_cancelled() {
                exited.run_until_cancelled(sleep(POLL / 4)).await;
            }
            let writer = self.start().await?;
            tokio::select! { stored = self.store_items(writer, exited) => stored, error = self.beat(writer) => error }
        };
        tokio::select! { recorded = record => recorded, error = self.follow_log() => error }
    }

    /// Keeps the record alive during work that follows the job's exit. A heartbeat's error comes again at the close.
    pub async fn with_heartbeats<T>(&self, work: impl Future<Output = T>) -> T {
        let beat = async {
            if let Some(writer) = self.writer.get() {
                let _ = self.beat(writer).await;
            }
            std::future::pending().await
        };
        tokio::select! { biased; done = work => done, never = beat => never }
    }

    pub async fn close(&self, judged: &Judged) -> Result<(), Error> {
        let report = &judged.report;
        // A record that could not be started has been waited for long enough.
        let Some(writer) = self.writer.get() else { return Err(Error("the job could not be recorded".into())) };
        report.warnings.iter().for_each(|warning| self.log.note(&format!("warning: {warning}")));
        if let Some(message) = &report.message {
            self.log.note(&format!("{}: {message}", report.outcome));
        }
        self.store_log().await?;
        close_record(writer, self.spec, judged, self.stats()).await
    }

    /// An issuer task's record waits for as long as its slot does.
    async fn patiently<T>(&self, call: impl AsyncFn() -> sluice_store::Result<T>) -> Result<T, Error> {
        let limit = if let Work::Issuer(slot) = &self.spec.work { patience(slot).limit() } else { OUTAGE_LIMIT };
        retry_for(limit, call).await
    }

    fn stats(&self) -> Object {
        self.files.progress().unwrap_or_default().stats
    }

    /// How long items and output may wait. It grows with the job's age, so that a long job is not a heap of tiny files.
    fn max_age(&self) -> Duration {
        (Timestamp::now().duration_since(self.started).unsigned_abs() / 10).clamp(MIN_AGE, MAX_AGE)
    }

    async fn store_items(&self, writer: &JobWriter, exited: &CancellationToken) -> Result<(), Error> {
        // A spider on a shared queue may be waiting for the seeds that come of its own items.
        let is_frontier = matches!(&self.spec.work, Work::Spider(spider) if spider.redis.is_some());
        let mut file = ItemsFile::new(self.files.items());
        loop {
            let max_age = (!exited.is_cancelled()).then(|| if is_frontier { MIN_AGE / 2 } else { self.max_age() });
            let mut coverage = self.coverage.take();
            let cut = spawn_blocking(move || {
                let lines = file.next_batch(max_age)?.inspect(|lines| coverage.add_lines(lines));
                let batch = lines.map(|lines| gzip(&lines).map(|data| (data, count_items(&lines))));
                io::Result::Ok((file, coverage, batch.transpose()?))
            });
            let batch;
            (file, coverage, batch) =
                cut.await.map_err(io::Error::other).flatten().map_err(Error::during("SLUICE_ITEMS_FILE"))?;
            self.coverage.set(coverage);
            for note in file.notes.drain(..) {
                tracing::warn!("{note}");
                self.log.note(&note);
            }
            match batch {
                Some((_, 0)) => {}
                Some((data, items)) => {
                    self.patiently(async || writer.add_batch(data.clone(), items).await).await?;
                    self.items.update(|stored| stored + items);
                    if is_frontier {
                        // The launcher keeps a request in Redis until its items are among these.
                        self.files.write("stored.txt", &self.items.get().to_string())?;
                    }
                    // Closing the record tells readers of the last batches.
                    if max_age.is_some() {
                        self.batch_added.notify_one();
                    }
                }
                None if max_age.is_none() => return Ok(()),
                None => drop(exited.run_until_cancelled(sleep(POLL)).await),
            }
        }
    }

    /// Returns only on an error.
    async fn beat(&self, writer: &JobWriter) -> Result<(), Error> {
        loop {
            let _ = timeout(Jobs::HEARTBEAT, self.batch_added.notified()).await;
            // A connection that hangs must not be waited for until the record is stale.
            let hung = |_| StoreError::Unavailable("a heartbeat got no reply".into());
            self.patiently(async || timeout(Jobs::HEARTBEAT, writer.heartbeat(self.stats())).await.map_err(hung)?)
                .await?;
        }
    }

    /// Returns only on an error.
    async fn follow_log(&self) -> Result<(), Error> {
        loop {
            let since = Instant::now();
            while since.elapsed() < self.max_age() && self.log.held_bytes() < LOG_PIECE_BYTES {
                sleep(POLL).await;
            }
            self.store_log_piece().await?;
        }
    }

    async fn store_log(&self) -> Result<(), Error> {
        while self.store_log_piece().await? {}
        Ok(())
    }

    /// Returns whether there was one.
    async fn store_log_piece(&self) -> Result<bool, Error> {
        if self.log_piece.borrow().is_none() && self.log.held_bytes() > 0 {
            self.log_piece.replace(Some(gzip(&self.log.take()).map_err(Error::during("cannot compress the log"))?));
        }
        let Some(piece) = self.log_piece.borrow().clone() else { return Ok(false) };
        self.patiently(async || self.jobs.put_log(&self.spec.key, self.log_pieces.get(), piece.clone()).await).await?;
        self.log_piece.take();
        self.log_pieces.update(|pieces| pieces + 1);
        Ok(true)
    }
}

/// What the record of a job that starts now says of where the job belongs.
pub(super) fn new_record(spec: &JobSpec) -> JobRecord {
    let run = spec.run_context.clone().unwrap_or_default();
    JobRecord {
        key: spec.key.clone(),
        workflow: spec.workflow.clone(),
        flow_id: spec.flow_id.clone(),
        task: spec.task.clone(),
        part: spec.part,
        attempt: spec.attempt,
        tags: spec.tags.clone(),
        started: Timestamp::now(),
        cron_workflow: run.cron_workflow,
        run_id: run.id,
        run_time: spec.run_context.as_ref().map(|run| run.time),
        pass: run.pass,
        identity: spec.identity.clone(),
        checked: spec.checks.as_ref().is_some_and(|checks| !checks.warn_only),
        replica: matches!(&spec.work, Work::Spider(spider) if spider.redis.is_some()),
        ..JobRecord::default()
    }
}

pub(super) async fn close_record(
    writer: &JobWriter,
    spec: &JobSpec,
    judged: &Judged,
    stats: Object,
) -> Result<(), Error> {
    let Judged { report, findings, before_checks } = judged;
    let ending = |record: &mut JobRecord| {
        (record.failed, record.message) = (!spec.is_success(report), report.message.clone());
        (record.findings, record.before_checks) = (findings.clone(), before_checks.clone());
    };
    writer.amend(ending).await;
    let retried = report.interrupted || spec.retried_on.iter().any(|name| name == report.outcome.as_str());
    patiently(async || writer.close(report.outcome.clone(), retried, stats.clone()).await).await.map(drop)
}

fn gzip(text: &[u8]) -> io::Result<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(text)?;
    encoder.finish().map(Bytes::from)
}

pub(super) async fn patiently<T>(call: impl AsyncFn() -> sluice_store::Result<T>) -> Result<T, Error> {
    retry_for(OUTAGE_LIMIT, call).await
}

async fn retry_for<T>(limit: Duration, call: impl AsyncFn() -> sluice_store::Result<T>) -> Result<T, Error> {
    let since = Instant::now();
    (|| call())
        .retry(ExponentialBuilder::new().with_min_delay(POLL).with_max_delay(MAX_BACKOFF).without_max_times())
        .when(|error| matches!(error, StoreError::Unavailable(_)) && since.elapsed() < limit)
        .notify(|error, _| tracing::warn!("{error}; trying again"))
        .await
        .map_err(explain)
}

pub(super) fn explain(error: StoreError) -> Error {
    match error {
        StoreError::Changed(_) => {
            Error("the job was silent for so long that its record was closed, so its later items are not kept".into())
        }
        error => Error(format!("cannot store the job: {error}")),
    }
}
