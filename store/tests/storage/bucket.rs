//! What is particular to S3: stores that differ, settings that are wrong, and connections that fail.

use futures::{StreamExt, stream};
use sluice_store::{Condition::Always, Error, Role::State};
use sluice_testbed::{Gateway, Port, Proxy, Reply, S3, keeps_the_store_contract};

use crate::{bucket, keys, open_s3};

#[tokio::test]
async fn a_store_that_rejects_checksum_headers_works() {
    let Some(s3) = S3::minio() else { return };
    let gateway = Gateway::to(s3.address(), |request| {
        let defaults = ["x-amz-checksum-crc32", "x-amz-checksum-mode", "x-amz-sdk-checksum-algorithm", "x-amz-trailer"];
        defaults.iter().find_map(|name| request.header(name)).map(|_| Reply::error(501, "NotImplemented", ""))
    });
    keeps_the_store_contract(async |name| bucket(&s3, gateway.endpoint(), name).await).await;
}

#[tokio::test]
async fn seaweedfs_is_listed_in_byte_order_across_pages_and_folders() {
    let Some(s3) = S3::seaweedfs() else { return };
    let store = bucket(&s3, s3.endpoint(), "p").await;
    let mut all: Vec<_> = (0..1001).map(|number| format!("shop/{number:04}")).collect();
    all.extend(["shop-eu/a", "shop.json", "shop0/a/b"].map(String::from));
    all.sort();
    let puts = stream::iter(&all).map(|key| store.put(key, Default::default(), Always));
    puts.buffer_unordered(16).for_each(async |put| _ = put.unwrap()).await;
    for (start, limit) in [(0, 1), (1, 2), (2, 1002), (1002, 5), (0, usize::MAX)] {
        let after = all[..start].last().map(String::as_str);
        assert!(keys(&*store, "", after, limit).await.iter().eq(all[start..].iter().take(limit)), "after {after:?}");
    }
}

#[tokio::test]
async fn a_wrong_setting_is_named() {
    let Some(s3) = S3::minio() else { return };
    let closed = Port::reserve();
    let nowhere = format!("http://{}", closed.address);
    for (url, (name, value), expected) in [
        ("s3://no-such-bucket/p", ("AWS_REGION", S3::REGION), "the bucket \"no-such-bucket\" does not exist"),
        (&s3.url("p"), ("AWS_ACCESS_KEY_ID", "wrong"), "does not accept the keys"),
        (&s3.url("p"), ("AWS_SECRET_ACCESS_KEY", "wrong"), "does not accept the keys"),
        (&s3.url("p"), ("AWS_ENDPOINT_URL", &nowhere), &format!("cannot reach {nowhere}")),
    ] {
        let store = open_s3(&s3, url, &[(name, value.into())]).await;
        let (probed, listed, got) =
            (store.check("a", State).await, store.list("", None, 1).await, store.get("a").await);
        for error in [probed.unwrap_err(), listed.unwrap_err(), got.unwrap_err()] {
            assert!(error.to_string().contains(expected), "{error}");
            assert_eq!(matches!(error, Error::Unavailable(_)), value == nowhere, "{error:?}");
        }
    }
}

#[tokio::test]
async fn a_newline_after_a_key_is_ignored() {
    let Some(s3) = S3::minio() else { return };
    let typed: Vec<_> = s3.env().into_iter().map(|(name, value)| (name, value + "\n")).collect();
    open_s3(&s3, &s3.url("p"), &typed).await.check("a", State).await.unwrap().require().unwrap();
}

#[tokio::test]
async fn a_cut_body_is_read_again_and_an_outage_is_unavailable() {
    let Some(s3) = S3::minio() else { return };
    let proxy = Proxy::to(s3.address());
    let (store, data) = (bucket(&s3, proxy.endpoint(), "p").await, vec![7; 200_000]);
    let version = store.put("a", data.clone().into(), Always).await.unwrap();
    proxy.cut_once("GET", 100_000);
    assert!(store.read("a", Some(&version), 0..200_000).await.unwrap() == data);
    assert_eq!(proxy.faults(), 1);
    proxy.refuse("");
    assert!(matches!(store.stat("a").await, Err(Error::Unavailable(why)) if why.contains("503")));
}

#[tokio::test]
async fn a_completion_whose_client_goes_away_can_be_repeated() {
    let Some(s3) = S3::minio() else { return };
    let store = bucket(&s3, s3.endpoint(), "p").await;
    for turns in 0..100 {
        let upload = store.begin_upload(&format!("out/{turns}"), "id").await.unwrap();
        let tags = [store.put_part(&upload, 1, "abc".into()).await.unwrap()];
        // Dropping the call closes its connection.
        let patience = std::time::Duration::from_millis(turns % 10);
        _ = tokio::time::timeout(patience, store.complete_upload(&upload, &tags)).await;
        let again = store.complete_upload(&upload, &tags).await;
        assert!(matches!(again, Ok(()) | Err(Error::NotFound(_) | Error::Changed(_))), "{again:?}");
        assert_eq!(store.get(&upload.key).await.unwrap().unwrap().0, "abc");
    }
}
