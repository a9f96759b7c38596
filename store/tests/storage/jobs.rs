//! Job records: numbering, closing the dead, and finding them again.

use std::{io::Write, path::Path, time::Duration};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures::future::join_all;
use jiff::Timestamp;
use sluice_model::{Object, Outcome};
use sluice_store::{Condition, Error, JobFilter, JobRecord, JobWriter, Jobs, Result};
use sluice_testbed::{Proxy, S3};

use crate::{bucket, folder};

fn record(key: &str) -> JobRecord {
    JobRecord { key: key.into(), workflow: "shop".into(), started: Timestamp::now(), ..JobRecord::default() }
}

fn gzip(text: &str) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap().into()
}

async fn finish(writer: &JobWriter) -> Result<JobRecord> {
    writer.close(Outcome::new("finished"), false, Object::new()).await
}

/// The keys of the finished jobs, in the order of their numbers, which must have no gaps.
async fn finished(jobs: &Jobs) -> Vec<String> {
    let finished = jobs.finished_after(0, usize::MAX).await.unwrap();
    assert!(finished.iter().map(|(number, _)| *number).eq(1..=finished.len() as u64));
    finished.into_iter().map(|(_, record)| record.key).collect()
}

#[tokio::test]
async fn jobs_that_end_at_once_among_readers_get_one_number_each() {
    let (root, Some(s3)) = (tempfile::tempdir().unwrap(), S3::minio()) else { return };
    for store in [folder(root.path()).await, bucket(&s3, s3.endpoint(), "p").await] {
        let jobs = Jobs::new(store, "default");
        let keys: Vec<_> = (10..22).map(|number| format!("job-{number}")).collect();
        let writers = join_all(keys.iter().map(async |key| jobs.start(record(key)).await.unwrap())).await;
        assert_eq!(jobs.running().await.unwrap().len(), keys.len());

        let read = async |_| while !jobs.running().await.unwrap().is_empty() {};
        let (closed, _) = tokio::join!(join_all(writers.iter().map(finish)), join_all((0..2).map(read)));
        assert!(closed.iter().all(Result::is_ok), "{closed:?}");
        let mut numbered = finished(&jobs).await;
        assert_eq!(jobs.finished_after(10, 1).await.unwrap()[0].1.key, numbered[10]);
        numbered.sort();
        assert_eq!(numbered, keys);
    }
}

#[tokio::test]
async fn a_closer_that_fails_or_loses_a_reply_at_any_step_leaves_one_number() {
    let Some(s3) = S3::minio() else { return };
    let proxy = Proxy::to(s3.address());
    let jobs = Jobs::new(bucket(&s3, proxy.endpoint(), "p").await, "n");
    let mut keys = Vec::new();
    for (method, place) in [("PUT", "running"), ("PUT", "data"), ("PUT", "index"), ("PUT", "fin"), ("DELETE", "run")] {
        let step = format!("{method} /{}/p/_sluice/n/jobs/{place}", S3::BUCKET);
        for lose_reply in [false, true] {
            keys.push(format!("job-{}", keys.len()));
            let (writer, faults) = (jobs.start(record(keys.last().unwrap())).await.unwrap(), proxy.faults());
            if lose_reply {
                proxy.cut_once(&step, 0)
            } else {
                proxy.refuse(&step)
            }
            assert_eq!(finish(&writer).await.is_ok(), lose_reply, "{step}");
            assert!(proxy.faults() > faults, "{step}");
            proxy.recover();

            // A reader finishes what was begun, and the writer may still try again.
            let undecided = place == "running" && !lose_reply;
            assert_eq!(jobs.running().await.unwrap().len(), usize::from(undecided), "{step}");
            assert_eq!(finished(&jobs).await.len(), keys.len() - usize::from(undecided), "{step}");
            finish(&writer).await.unwrap();
            assert_eq!(finished(&jobs).await, keys, "{step}");
        }
    }
}

#[tokio::test]
async fn a_dead_job_in_a_folder_is_closed_at_once_with_the_batches_that_it_had_not_counted() {
    let root = tempfile::tempdir().unwrap();
    let jobs = Jobs::new(folder(root.path()).await, "default");
    let writer = jobs.start(record("dead")).await.unwrap();
    writer.add_batch(gzip("{}\n"), 1).await.unwrap();
    writer.heartbeat(Object::new()).await.unwrap();
    writer.add_batch(gzip("{}\n\n{}\n"), 2).await.unwrap();
    assert_eq!(jobs.running().await.unwrap()[0].batches, 1);

    drop(writer);
    assert_eq!(jobs.running().await.unwrap(), []);
    let (number, lost) = jobs.finished_after(0, 9).await.unwrap().remove(0);
    assert_eq!((number, lost.batches, lost.items, lost.outcome, lost.ended.is_some()), (1, 2, 3, None, true));
    assert!(matches!(jobs.start(record("dead")).await, Err(Error::Refused(_))));
}

#[tokio::test]
async fn a_zombie_cannot_add_to_a_record_that_readers_closed() {
    let Some(s3) = S3::minio() else { return };
    let jobs = Jobs::new(bucket(&s3, s3.endpoint(), "p").await, "default").with_heartbeat(Duration::ZERO);
    let zombie = jobs.start(record("zombie")).await.unwrap();
    zombie.add_batch(gzip("{}\n"), 1).await.unwrap();
    assert!(join_all((0..4).map(|_| jobs.running())).await.into_iter().all(|running| running.unwrap().is_empty()));
    let closed = jobs.finished_after(0, 9).await.unwrap();
    assert_eq!((closed.len(), closed[0].1.batches), (1, 1));

    zombie.add_batch(gzip("{}\n"), 1).await.unwrap();
    assert!(matches!(zombie.heartbeat(Object::new()).await, Err(Error::Changed(_))));
    assert!(matches!(finish(&zombie).await, Err(Error::Changed(_))));
    assert_eq!((jobs.running().await.unwrap(), jobs.finished_after(0, 9).await.unwrap()), (vec![], closed));
}

#[tokio::test]
async fn finding_new_jobs_reads_no_old_ones() {
    let Some(s3) = S3::minio() else { return };
    let proxy = Proxy::to(s3.address());
    let jobs = Jobs::new(bucket(&s3, proxy.endpoint(), "p").await, "default");
    let mut costs = Vec::new();
    for number in 0..6 {
        let before = proxy.requests().len();
        finish(&jobs.start(record(&format!("job-{number}"))).await.unwrap()).await.unwrap();
        assert_eq!((jobs.running().await.unwrap().len(), jobs.finished_after(number, 9).await.unwrap().len()), (0, 1));
        costs.push(proxy.requests().len() - before);
    }
    assert!(costs.iter().all(|cost| *cost == costs[0]), "{costs:?}");
}

#[tokio::test]
async fn a_second_look_at_running_jobs_reads_only_the_new_and_the_silent() {
    let Some(s3) = S3::minio() else { return };
    let proxy = Proxy::to(s3.address());
    let jobs = Jobs::new(bucket(&s3, proxy.endpoint(), "p").await, "default");
    let writers = join_all(["a", "b", "c"].map(async |key| jobs.start(record(key)).await.unwrap())).await;
    let first = jobs.running().await.unwrap();
    finish(&writers[0]).await.unwrap();
    let _new = jobs.start(record("d")).await.unwrap();

    let before = proxy.requests().len();
    let second = jobs.running_since(&first).await.unwrap();
    assert_eq!(second.iter().map(|job| job.key.as_str()).collect::<Vec<_>>(), ["b", "c", "d"]);
    assert_eq!(proxy.requests().len() - before, 2, "a listing, and the new record");

    assert_eq!(jobs.clone().with_heartbeat(Duration::ZERO).running_since(&second).await.unwrap(), []);
    assert_eq!(finished(&jobs).await, ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn jobs_are_found_by_workflow_flow_and_task_with_the_newest_first() {
    let root = tempfile::tempdir().unwrap();
    let (jobs, mut writers) = (Jobs::new(folder(root.path()).await, "default"), Vec::new());
    for (key, workflow, flow_id, task) in [
        ("a", "shop", "../1,", "crawl"),
        ("b", "shop", "2", "crawl"),
        ("c", "shop2", "2", "send"),
        ("d", "shop", "2", "send"),
    ] {
        let record = JobRecord { workflow: workflow.into(), flow_id: flow_id.into(), task: task.into(), ..record(key) };
        writers.push(jobs.start(record).await.unwrap());
    }
    for writer in &writers[..3] {
        finish(writer).await.unwrap();
    }
    for (workflow, flow_id, task, limit, expected) in [
        (None, None, None, 9, "dcba"),
        (None, None, None, 2, "dc"),
        (Some("shop"), None, None, 9, "dba"),
        (Some("shop"), Some("../1,"), None, 9, "a"),
        (None, Some("2"), Some("send"), 9, "dc"),
        (Some("other"), None, None, 9, ""),
    ] {
        let [workflow, flow_id, task] = [workflow, flow_id, task].map(|name| name.map(String::from));
        let found = jobs.find(&JobFilter { workflow, flow_id, task, ..JobFilter::default() }, limit).await.unwrap();
        assert_eq!(found.into_iter().map(|record| record.key).collect::<String>(), expected);
    }
    assert!(jobs.get("a").await.unwrap().unwrap().ended.is_some());
    assert!(jobs.get("d").await.unwrap().unwrap().ended.is_none());
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let store = folder(root.path()).await;
    store.put("_sluice/n/jobs/running/a.json", r#"{"version":2}"#.into(), Condition::Always).await.unwrap();
    let refusal = Jobs::new(store, "n").running().await.unwrap_err();
    assert!(matches!(&refusal, Error::Refused(why) if why.contains("upgrade Sluice")), "{refusal:?}");
}

/// The fixture is never written again: every later version must open it as it is.
#[tokio::test]
async fn records_of_format_1_are_still_read() {
    let (root, fixture) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1"));
    let (fixture, store) = (folder(&fixture).await, folder(root.path()).await);
    for entry in fixture.list("", None, usize::MAX).await.unwrap() {
        store.put(&entry.key, fixture.get(&entry.key).await.unwrap().unwrap().0, Condition::Absent).await.unwrap();
    }
    let jobs = Jobs::new(store.clone(), "default");
    assert_eq!(jobs.running().await.unwrap(), []);
    assert_eq!(finished(&jobs).await, ["shop-done", "shop-killed"]);

    let filter = JobFilter { workflow: Some("shop".into()), flow_id: Some("flow-1".into()), ..JobFilter::default() };
    let [killed, done] = &jobs.find(&filter, 9).await.unwrap()[..] else { panic!("two jobs") };
    assert_eq!(
        (&done.outcome, done.items, &done.tags[..]),
        (&Some(Outcome::new("finished")), 2, &["daily".into()][..])
    );
    assert_eq!((&killed.outcome, killed.batches, killed.items), (&None, 1, 1));
    assert_eq!(jobs.log("shop-done", 0).await.unwrap().unwrap(), "hello\n");
    assert!(store.stat(&jobs.batch_key("shop-done", 0)).await.unwrap().is_some());
}
