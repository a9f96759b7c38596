//! What is particular to a local folder.

use std::{collections::HashSet, fs, os::unix::fs::symlink};

use sluice_store::{Condition::Always, Error, Lock};

use crate::{folder, keys};

#[tokio::test]
async fn no_key_leaves_the_root() {
    let outer = tempfile::tempdir().unwrap();
    let store = folder(&outer.path().join("root")).await;
    let absolute = outer.path().join("x").display().to_string();
    for key in ["../x", "a/../../x", &absolute, "", "a//x", ".sluice-lock-x"] {
        assert!(matches!(store.put(key, "x".into(), Always).await, Err(Error::Refused(_))), "{key}");
        assert!(matches!(store.begin_upload(key, "id").await, Err(Error::Refused(_))), "{key}");
    }
    assert!(matches!(store.list("../", None, 9).await, Err(Error::Refused(_))));
    assert_eq!(fs::read_dir(&outer).unwrap().count(), 0);
}

#[tokio::test]
async fn every_write_has_a_version_of_its_own() {
    let root = tempfile::tempdir().unwrap();
    let (store, mut versions) = (folder(root.path()).await, HashSet::new());
    for _ in 0..50 {
        assert!(versions.insert(store.put("a", "same".into(), Always).await.unwrap()));
    }
}

#[tokio::test]
async fn a_lock_has_one_holder_and_leaves_no_file() {
    let root = tempfile::tempdir().unwrap();
    let (ours, theirs) = (folder(root.path()).await, folder(root.path()).await);
    let held = ours.lock("head").await.unwrap();
    assert!(matches!(held, Lock::Held(_)) && matches!(theirs.lock("head").await.unwrap(), Lock::Taken));
    assert!(keys(&*ours, "", None, 9).await.is_empty());
    drop(held);
    assert!(matches!(theirs.lock("head").await.unwrap(), Lock::Held(_)));
    assert_eq!(fs::read_dir(&root).unwrap().count(), 0);
}

#[tokio::test]
async fn a_link_to_a_file_is_listed_and_a_loop_is_not() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("a"), "a").unwrap();
    for (target, link) in [("a", "b"), (".", "loop"), ("nowhere", "broken")] {
        symlink(target, root.path().join(link)).unwrap();
    }
    assert_eq!(keys(&*folder(root.path()).await, "", None, 9).await, ["a", "b"]);
}

#[tokio::test]
async fn folders_are_found_at_any_depth_under_a_prefix_and_links_to_them_are_not() {
    let root = tempfile::tempdir().unwrap();
    let store = folder(root.path()).await;
    for key in ["in/a", "in/ab/c/d", "in/b/e", "out/a/f"] {
        store.put(key, "x".into(), Always).await.unwrap();
    }
    symlink(".", root.path().join("in/around")).unwrap();
    assert_eq!(store.folders("in/a").await.unwrap().unwrap(), ["in/ab/", "in/ab/c/"]);
    assert!(store.folders("nowhere/").await.unwrap().unwrap().is_empty());
}

#[tokio::test]
async fn many_files_are_deleted_at_once_but_none_that_has_changed() {
    let root = tempfile::tempdir().unwrap();
    let (store, mut files) = (folder(root.path()).await, Vec::new());
    for key in (0..40).map(|number| format!("{}{number}", ["", "a/", "a/b/"][number / 14])) {
        files.push((key.clone(), store.put(&key, "old".into(), Always).await.unwrap()));
    }
    store.put("a/20", "new".into(), Always).await.unwrap();
    store.delete("3", None).await.unwrap();
    assert!(matches!(store.read("a/20", Some(&files[20].1), 0..3).await, Err(Error::Changed(_))));
    assert_eq!(store.delete_many(files.clone()).await, files[20..21]);
    assert_eq!(keys(&*store, "", None, 99).await, ["a/20"]);
}

#[tokio::test]
async fn many_files_are_read_at_once_but_none_that_is_not_as_it_was_listed() {
    let root = tempfile::tempdir().unwrap();
    let (store, mut files) = (folder(&root.path().join("root")).await, Vec::new());
    for key in ["top", "a/changed", "a/deleted", "a/folder", "a/same", "a/b/deep", "gone/file"] {
        files.push((key.to_owned(), store.put(key, key.into(), Always).await.unwrap(), key.len() as u64));
    }
    store.put("a/changed", "a/CHANGED".into(), Always).await.unwrap();
    for key in ["a/deleted", "a/folder"] {
        store.delete(key, None).await.unwrap();
    }
    fs::create_dir(root.path().join("root/a/folder")).unwrap();
    fs::remove_dir_all(root.path().join("root/gone")).unwrap();
    fs::hard_link(root.path().join("root/top"), root.path().join("outside")).unwrap();
    files.push(("../outside".into(), files[0].1.clone(), 3));
    files.push(("empty".into(), store.put("empty", "".into(), Always).await.unwrap(), 0));

    let read = store.read_many(files.clone()).await;
    let wanted = [Some("top"), None, None, None, Some("a/same"), Some("a/b/deep"), None, None, None];
    assert_eq!(read, wanted.map(|text| text.map(Into::into)));
    assert_eq!(store.delete_many(vec![("../outside".into(), files[0].1.clone())]).await.len(), 1);
    assert!(root.path().join("outside").exists());
}
