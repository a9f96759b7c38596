//! What the answers of a store, or of a proxy before it, are taken to mean.

use std::sync::{Arc, Mutex};

use sluice_store::{Condition::*, Error, Found, MIN_PART_BYTES, Result, Store, Upload};
use sluice_testbed::{Gateway, Imitation, Reply, S3};

use crate::bucket;

async fn filled(store: &dyn Store, key: &str) -> (Upload, [String; 1]) {
    let upload = store.begin_upload(key, "id").await.unwrap();
    let tag = store.put_part(&upload, 1, "abc".into()).await.unwrap();
    (upload, [tag])
}

fn class<T>(result: &Result<T>) -> &'static str {
    match result {
        Ok(_) => "ok",
        Err(Error::NotFound(_)) => "not found",
        Err(Error::Changed(_)) => "changed",
        Err(Error::UploadBroken(_)) => "broken",
        Err(Error::Unavailable(_)) => "unavailable",
        Err(Error::Refused(_)) => "refused",
    }
}

#[tokio::test]
async fn a_status_with_no_s3_error_code_says_nothing_about_an_object() {
    let Some(s3) = S3::minio() else { return };
    let direct = bucket(&s3, s3.endpoint(), "p").await;
    let version = direct.put("a", "abc".into(), Always).await.unwrap();
    let (entry, (upload, tags)) = (direct.stat("a").await.unwrap().unwrap(), filled(&*direct, "b").await);
    for (status, body) in [(404, ""), (404, "404 page not found\n"), (404, "<html><h1>Gone</h1></html>"), (412, "")] {
        // With HEAD passed on, a call that looks before it writes gets as far as its write.
        for passes_head in [false, true] {
            let answer = move |method: &str| (method != "HEAD" || !passes_head).then(|| Reply::new(status, body));
            let gateway = Gateway::to(s3.address(), move |request| answer(&request.method));
            let store = bucket(&s3, gateway.endpoint(), "p").await;
            let classes = [
                class(&store.get("a").await),
                class(&store.stat("none").await),
                class(&store.written_by("none", "id").await),
                class(&store.read("a", Some(&version), 0..1).await),
                class(&store.list("", None, 1).await),
                class(&store.put("a", "x".into(), Is(version.clone())).await),
                class(&store.delete("a", None).await),
                class(&store.delete("a", Some(&version)).await),
                class(&store.copy(&entry, "c").await),
                class(&store.begin_upload("c", "id").await),
                class(&store.put_part(&upload, 2, "x".into()).await),
                class(&store.complete_upload(&upload, &tags).await),
                class(&store.upload_exists(&upload).await),
                class(&store.abort_upload(&upload).await),
            ];
            assert_eq!(classes, ["unavailable"; 14], "{status} {body:?}");
        }
    }
}

#[tokio::test]
async fn one_bare_404_does_not_hide_an_object_from_a_head() {
    let Some(s3) = S3::minio() else { return };
    for content in ["", "abc"] {
        s3.put("p/a", content.as_bytes());
        let once = Mutex::new(Some(Reply::new(404, "")));
        let gateway = Gateway::to(s3.address(), move |_| once.lock().unwrap().take());
        let found = bucket(&s3, gateway.endpoint(), "p").await.stat("a").await.unwrap();
        assert_eq!(found.unwrap().size, content.len() as u64);
    }
}

#[tokio::test]
async fn a_completion_is_sent_once_and_classed_by_its_error_code() {
    let Some(s3) = S3::minio() else { return };
    let (upload, tags) = filled(&*bucket(&s3, s3.endpoint(), "p").await, "a").await;
    for (status, code, expected) in [
        (404, "NoSuchUpload", "not found"),
        (404, "NoSuchKey", "unavailable"),
        (412, "PreconditionFailed", "changed"),
        (400, "InvalidPart", "broken"),
        (200, "InvalidPart", "broken"),
        (400, "InvalidRequest", "broken"),
        (400, "InvalidToken", "refused"),
        (409, "ConditionalRequestConflict", "broken"),
        (200, "InternalError", "unavailable"),
        (500, "InternalError", "unavailable"),
        (503, "SlowDown", "unavailable"),
        (200, "", "unavailable"),
        (403, "AccessDenied", "refused"),
    ] {
        let sent = Arc::new(Mutex::new(0));
        let count = Arc::clone(&sent);
        let gateway = Gateway::to(s3.address(), move |_| {
            *count.lock().unwrap() += 1;
            Some(if code.is_empty() { Reply::new(status, "") } else { Reply::error(status, code, "") })
        });
        let completed = bucket(&s3, gateway.endpoint(), "p").await.complete_upload(&upload, &tags).await;
        assert_eq!((class(&completed), *sent.lock().unwrap()), (expected, 1), "{status} {code}: {completed:?}");
    }
}

#[tokio::test]
async fn a_completion_that_took_effect_behind_a_500_is_not_called_broken_at_first() {
    let Some(s3) = S3::minio() else { return };
    let gateway = Gateway::to(s3.address(), |request| {
        request.completes().map(|_| request.forward()).map(|_| Reply::error(500, "InternalError", ""))
    });
    let store = bucket(&s3, gateway.endpoint(), "p").await;
    let (upload, tags) = filled(&*store, "a").await;
    assert_eq!(class(&store.complete_upload(&upload, &tags).await), "unavailable");
    assert_eq!(class(&store.complete_upload(&upload, &tags).await), "broken");
    assert_eq!(store.written_by("a", "id").await.unwrap(), Found::Ours);
}

#[tokio::test]
async fn unequal_parts_break_an_upload_to_r2() {
    let Some(s3) = S3::minio() else { return };
    let r2 = Imitation::R2.before(&s3);
    let store = bucket(&s3, r2.endpoint(), "p").await;
    let (upload, mut tags) = (store.begin_upload("a", "id").await.unwrap(), Vec::new());
    for (number, size) in (1..).zip([MIN_PART_BYTES, MIN_PART_BYTES + 1, 1]) {
        tags.push(store.put_part(&upload, number, vec![0; size].into()).await.unwrap());
    }
    assert_eq!(class(&store.complete_upload(&upload, &tags).await), "broken");
}

#[tokio::test]
async fn a_denied_kms_key_is_named() {
    let Some(s3) = S3::minio() else { return };
    let denial = "User: u is not authorized to perform: kms:GenerateDataKey on resource: k";
    let gateway = Gateway::to(s3.address(), move |_| Some(Reply::error(403, "AccessDenied", denial)));
    let refusal = bucket(&s3, gateway.endpoint(), "p").await.put("a", "x".into(), Always).await.unwrap_err();
    assert!(matches!(&refusal, Error::Refused(why) if why.contains("allow kms:GenerateDataKey and kms:Decrypt")));
}
