//! Which stores the probe lets through, and what it says of the others.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use sluice_store::{
    Error,
    Need::{self, *},
    Report, Role, Verdict,
};
use sluice_testbed::{Gateway, Imitation, Reply, S3, run};

use crate::bucket;

/// Probes `p/out`, and sees that nothing is left of it.
async fn check(s3: &S3, endpoint: String, role: Role) -> sluice_store::Result<Report> {
    let report = bucket(s3, endpoint, "p").await.check("out", role).await;
    let uploads = run(s3.request("GET", &format!("{}?uploads=", S3::BUCKET)).arg("--fail"));
    assert!(s3.list("").is_empty() && !uploads.contains("<Upload>"), "left behind: {:?} {uploads}", s3.list(""));
    report
}

fn lacks(report: &Report) -> Vec<Need> {
    let lacking = report.findings.iter().filter(|finding| matches!(finding.verdict, Verdict::Lacking(_)));
    let needs: Vec<_> = lacking.map(|finding| finding.need).collect();
    let said = report.require().err().map(|refusal| refusal.to_string());
    assert_eq!(said.is_some(), !needs.is_empty());
    assert!(needs.iter().all(|need| said.as_ref().unwrap().contains(&need.to_string())), "{said:?}");
    needs
}

#[tokio::test]
async fn garage_is_refused_for_state_and_for_output() {
    let Some(s3) = S3::garage() else { return };
    let state = check(&s3, s3.endpoint(), Role::State).await.unwrap();
    assert_eq!(lacks(&state), [ConditionalWrites, ConditionalCompletion]);
    assert_eq!(lacks(&check(&s3, s3.endpoint(), Role::Output).await.unwrap()), [ConditionalCompletion]);
}

#[tokio::test]
async fn each_store_is_asked_only_what_its_role_needs() {
    let Some(s3) = S3::minio() else { return };
    let cases: [(_, &[Need], &[Need]); 5] = [
        (Imitation::Aws, &[], &[]),
        (Imitation::R2WithRateLimit, &[], &[]),
        (Imitation::Ceph, &[], &[]),
        (Imitation::S3Express, &[OrderedListings], &[]),
        (Imitation::Gcs, &[ConditionalWrites, Uploads, ConditionalCompletion], &[Uploads, ConditionalCompletion]),
    ];
    for (store, for_state, for_output) in cases {
        let gateway = store.before(&s3);
        assert_eq!(lacks(&check(&s3, gateway.endpoint(), Role::State).await.unwrap()), for_state, "{store:?}");
        assert_eq!(lacks(&check(&s3, gateway.endpoint(), Role::Output).await.unwrap()), for_output, "{store:?}");
    }
}

#[tokio::test]
async fn a_bucket_that_requires_checksums_is_refused() {
    let Some(s3) = S3::minio() else { return };
    let gateway = Imitation::ObjectLock.before(&s3);
    for role in [Role::State, Role::Output] {
        let refusal = check(&s3, gateway.endpoint(), role).await.unwrap_err();
        assert!(matches!(&refusal, Error::Refused(why) if why.contains("requires checksums")), "{refusal:?}");
    }
}

#[tokio::test]
async fn keys_that_may_only_upload_to_the_output_folder_are_enough_for_output() {
    let Some(s3) = S3::minio() else { return };
    for allows_delete in [false, true] {
        let gateway = Gateway::to(s3.address(), move |request| {
            let is_allowed = match request.method.as_str() {
                "DELETE" => allows_delete || request.parameter("uploadId").is_some(),
                method => matches!(method, "PUT" | "POST"),
            };
            let is_denied = !is_allowed || !request.path.starts_with("/test-bucket/p/out/");
            is_denied.then(|| Reply::error(403, "AccessDenied", ""))
        });
        let report = check(&s3, gateway.endpoint(), Role::Output).await.unwrap();
        assert!(lacks(&report).is_empty() && matches!(report.findings[0].verdict, Verdict::Untried(_)), "{report:?}");
    }
}

#[tokio::test]
async fn a_lost_reply_at_any_request_refuses_no_store_and_leaves_no_object() {
    let Some(s3) = S3::minio() else { return };
    for lost in 0.. {
        let requests = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&requests);
        let gateway = Gateway::to(s3.address(), move |request| {
            (count.fetch_add(1, Relaxed) == lost).then(|| request.forward()).map(|_| Reply::default())
        });
        let probed = bucket(&s3, gateway.endpoint(), "p").await.check("out", Role::State).await;
        assert!(matches!(probed.and_then(|report| report.require()), Ok(()) | Err(Error::Unavailable(_))), "{lost}");
        if requests.load(Relaxed) <= lost {
            break;
        }
    }
    assert!(s3.list("").is_empty());
}
