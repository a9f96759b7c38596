//! What is particular to S3: stores that differ, settings that are wrong, and connections that fail.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    thread,
};

use sluice_store::{Condition::Always, Error, Role::State};
use sluice_testbed::{Port, Proxy, S3};

use crate::{bucket, contract::keeps_the_contract, keys, open_s3};

#[tokio::test]
async fn a_store_that_ignores_conditions_is_refused() {
    let Some(s3) = S3::garage() else { return };
    let store = bucket(&s3, s3.endpoint(), "p").await;
    let refusal = store.check("_sluice", State).await.unwrap().require().unwrap_err();
    assert!(matches!(&refusal, Error::Refused(why) if why.contains("lacks conditional writes")), "{refusal:?}");
    assert!(keys(&*store, "", None, 9).await.is_empty());
}

#[tokio::test]
async fn a_store_that_rejects_checksum_headers_works() {
    let Some(s3) = S3::minio() else { return };
    let endpoint = reject_checksums(s3.address());
    keeps_the_contract(async |name| bucket(&s3, endpoint.clone(), name).await).await;
}

/// Stands in front of `server`, and hangs up on any request that has one of the SDK's default checksum headers.
fn reject_checksums(server: SocketAddr) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let relay = move |mut client: TcpStream| -> io::Result<()> {
        let (mut server, mut buffer) = (TcpStream::connect(server)?, vec![0; 1 << 16]);
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut replies, &mut back).and(back.shutdown(Shutdown::Both)));
        while let length @ 1.. = client.read(&mut buffer)? {
            let has = |header: &str| memchr::memmem::find(&buffer[..length], header.as_bytes()).is_some();
            if ["x-amz-checksum-", "x-amz-sdk-checksum-", "x-amz-trailer"].into_iter().any(has) {
                break;
            }
            server.write_all(&buffer[..length])?;
        }
        server.shutdown(Shutdown::Both)
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(thread::spawn(move || relay(client)))));
    endpoint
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
