//! The `Store` trait's contract, on each store that Sluice works with.

use sluice_testbed::{Imitation, S3, keeps_the_store_contract};

use crate::{bucket, folder};

#[tokio::test]
async fn a_folder_keeps_the_contract() {
    let root = tempfile::tempdir().unwrap();
    keeps_the_store_contract(async |name| folder(&root.path().join(name)).await).await;
}

#[tokio::test]
async fn minio_keeps_the_contract() {
    let Some(s3) = S3::minio() else { return };
    keeps_the_store_contract(async |name| bucket(&s3, s3.endpoint(), name).await).await;
}

#[tokio::test]
async fn seaweedfs_keeps_the_contract() {
    let Some(s3) = S3::seaweedfs() else { return };
    keeps_the_store_contract(async |name| bucket(&s3, s3.endpoint(), name).await).await;
}

#[tokio::test]
async fn the_answers_of_aws_r2_and_ceph_keep_the_contract() {
    let Some(s3) = S3::minio() else { return };
    for store in [Imitation::Aws, Imitation::R2, Imitation::Ceph] {
        let gateway = store.before(&s3);
        keeps_the_store_contract(async |name| bucket(&s3, gateway.endpoint(), &format!("{store:?}/{name}")).await)
            .await;
    }
}
