//! The promises of the `Store` trait, which the real stores and the simulation's bucket all keep.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use bytes::Bytes;
use futures::future::join_all;
use sluice_store::{Bookmark, Condition::*, Error, Found, MIN_PART_BYTES, Pieces, Role, Store, Upload};

/// Gives each rule an empty store of its own.
pub async fn keeps_the_store_contract(open: impl AsyncFn(&str) -> Arc<dyn Store>) {
    macro_rules! rules {
        ($($rule:ident),*) => { $($rule(&*open(stringify!($rule)).await).await;)* };
    }
    rules!(
        a_write_takes_effect_only_if_its_condition_holds,
        of_writers_that_race_one_wins,
        a_read_gives_exactly_its_range_of_one_version,
        a_listing_is_in_byte_order_with_subfolders,
        a_page_shows_its_objects_as_they_are_now_and_may_be_asked_for_again,
        a_delete_spares_a_newer_version,
        any_name_can_be_written_listed_and_copied,
        an_upload_is_hidden_until_it_is_completed_and_that_happens_once,
        a_completion_spares_an_object_that_has_its_key,
        an_aborted_upload_never_appears,
        an_object_shows_the_write_id_of_its_upload,
        a_probe_passes_and_leaves_nothing
    );
}

async fn keys(store: &dyn Store, prefix: &str, after: Option<&str>, limit: usize) -> Vec<String> {
    store.list(prefix, after, limit).await.unwrap().into_iter().map(|entry| entry.key).collect()
}

async fn filled(store: &dyn Store, key: &str, write_id: &str) -> (Upload, [String; 1]) {
    let upload = store.begin_upload(key, write_id).await.unwrap();
    let tag = store.put_part(&upload, 1, "ours".into()).await.unwrap();
    (upload, [tag])
}

async fn a_write_takes_effect_only_if_its_condition_holds(store: &dyn Store) {
    assert!(store.get("a/b").await.unwrap().is_none() && store.stat("a/b").await.unwrap().is_none());
    let first = store.put("a/b", "1".into(), Absent).await.unwrap();
    assert!(matches!(store.put("a/b", "2".into(), Absent).await, Err(Error::Changed(_))));
    let second = store.put("a/b", "3".into(), Is(first.clone())).await.unwrap();
    assert!(matches!(store.put("a/b", "4".into(), Is(first)).await, Err(Error::Changed(_))));
    assert_eq!(store.get("a/b").await.unwrap(), Some(("3".into(), second.clone())));
    assert_eq!(store.stat("a/b").await.unwrap().unwrap().version, second);
    assert_eq!(store.list("", None, 9).await.unwrap()[0].version, second);
    assert!(matches!(store.put("missing", "5".into(), Is(second)).await, Err(Error::Changed(_))));
}

async fn of_writers_that_race_one_wins(store: &dyn Store) {
    let mut condition = Absent;
    for round in 0..5 {
        let writes = (0..8).map(|writer| store.put("head", format!("{round} {writer}").into(), condition.clone()));
        let won: Vec<_> = join_all(writes).await.into_iter().flatten().collect();
        assert_eq!(won, [store.stat("head").await.unwrap().unwrap().version]);
        condition = Is(won[0].clone());
    }
}

async fn a_read_gives_exactly_its_range_of_one_version(store: &dyn Store) {
    let version = store.put("a", "0123456789".into(), Always).await.unwrap();
    assert_eq!(store.read("a", Some(&version), 2..5).await.unwrap(), "234");
    assert_eq!(store.read("a", Some(&version), 0..0).await.unwrap(), "");
    assert!(matches!(store.read("a", None, 5..11).await, Err(Error::Changed(_))));
    store.put("a", "9876543210".into(), Always).await.unwrap();
    for range in [0..0, 2..5] {
        assert!(matches!(store.read("a", Some(&version), range.clone()).await, Err(Error::Changed(_))));
        assert!(matches!(store.read("b", None, range).await, Err(Error::NotFound(_))));
    }
}

async fn a_listing_is_in_byte_order_with_subfolders(store: &dyn Store) {
    let all = ["in/.dot", "in/0_a", "in/0_d/x", "in/a-b", "in/a.b", "in/a/x", "in/a/y/z", "in/a0", "in2/a", "top"];
    for key in all.iter().rev() {
        store.put(key, Bytes::new(), Always).await.unwrap();
    }
    for prefix in ["", "in", "in/", "in/0_", "in/a/", "none/"] {
        for after in [None, Some("a"), Some("in/a.b"), Some("in/a/x"), Some("in/a/y"), Some("z")] {
            for limit in [2, usize::MAX] {
                let expected = all.iter().filter(|key| key.starts_with(prefix) && Some(**key) > after).take(limit);
                let listed = keys(store, prefix, after, limit).await;
                assert!(listed.iter().eq(expected), "{prefix:?} after {after:?}, {limit}: {listed:?}");
            }
        }
        for limit in [1, 3, 99] {
            let (mut listed, mut next) = (Vec::new(), Some(Bookmark::default()));
            while let Some(from) = next {
                let page = store.list_page(prefix, &from, limit).await.unwrap();
                assert!(page.entries.len() <= limit);
                listed.extend(page.entries.into_iter().map(|entry| entry.key));
                next = page.next;
            }
            let expected = all.iter().filter(|key| key.starts_with(prefix));
            assert!(listed.iter().eq(expected), "{prefix:?} in pages of {limit}: {listed:?}");
        }
    }
}

async fn a_page_shows_its_objects_as_they_are_now_and_may_be_asked_for_again(store: &dyn Store) {
    for key in ["a/1", "a/2", "a/3", "b/4", "c"] {
        store.put(key, "old".into(), Always).await.unwrap();
    }
    let from = store.list_page("", &Bookmark::default(), 1).await.unwrap().next.unwrap();
    for key in ["a/2", "b/4"] {
        store.delete(key, None).await.unwrap();
    }
    store.put("a/3", "newer".into(), Always).await.unwrap();
    let now = [store.stat("a/3").await.unwrap().unwrap(), store.stat("c").await.unwrap().unwrap()];
    for _ in 0..2 {
        let page = store.list_page("", &from, 9).await.unwrap();
        let versions = page.entries.iter().map(|entry| (&entry.key, &entry.version));
        assert!(versions.eq(now.iter().map(|entry| (&entry.key, &entry.version))) && page.next.is_none(), "{page:?}");
    }
}

async fn a_delete_spares_a_newer_version(store: &dyn Store) {
    let old = store.put("a", "old".into(), Always).await.unwrap();
    let new = store.put("a", "new".into(), Always).await.unwrap();
    assert!(matches!(store.delete("a", Some(&old)).await, Err(Error::Changed(_))));
    assert!(store.stat("a").await.unwrap().is_some());
    for (key, version) in [("a", Some(&new)), ("a", Some(&new)), ("no/folder", None)] {
        store.delete(key, version).await.unwrap();
        assert!(store.stat(key).await.unwrap().is_none());
    }
}

async fn any_name_can_be_written_listed_and_copied(store: &dyn Store) {
    for name in ["a b+c.jl", "100%25 & <more>?#=.jl", "käse 本.jl"] {
        let (from, to) = (format!("in/{name}"), format!("done/{name}"));
        store.put(&from, name.into(), Always).await.unwrap();
        let entry = store.list(&from, None, 1).await.unwrap().remove(0);
        assert_eq!((&entry.key, entry.size), (&from, name.len() as u64));
        store.copy(&entry, &to).await.unwrap();
        assert_eq!(store.get(&to).await.unwrap().unwrap().0, name);

        store.put(&from, "other".into(), Always).await.unwrap();
        assert!(matches!(store.copy(&entry, "stale").await, Err(Error::Changed(_))));
        store.delete(&from, None).await.unwrap();
        assert!(matches!(store.copy(&entry, "stale").await, Err(Error::NotFound(_))));
        assert!(store.stat("stale").await.unwrap().is_none());
    }
}

async fn an_upload_is_hidden_until_it_is_completed_and_that_happens_once(store: &dyn Store) {
    let (upload, first) = (store.begin_upload("out/a b", "id").await.unwrap(), Bytes::from(vec![b'1'; MIN_PART_BYTES]));
    let mut pieces = Pieces::from(first.slice(..10));
    pieces.push(first.slice(10..));
    let mut tags = vec![store.put_part(&upload, 1, pieces).await.unwrap()];
    store.put_part(&upload, 2, "replaced".into()).await.unwrap();
    tags.push(store.put_part(&upload, 2, "2".into()).await.unwrap());
    assert!(store.upload_exists(&upload).await.unwrap() && keys(store, "", None, 9).await.is_empty());

    store.complete_upload(&upload, &tags).await.unwrap();
    assert!(store.get("out/a b").await.unwrap().unwrap().0 == [&first[..], b"2"].concat());
    let again = store.complete_upload(&upload, &tags).await;
    assert!(!matches!(again, Err(Error::Refused(_))), "{again:?}");
    assert_eq!(store.written_by("out/a b", "id").await.unwrap(), Found::Ours);

    store.delete("out/a b", None).await.unwrap();
    assert_ends(store, &upload, &tags).await;
    assert!(matches!(store.put_part(&upload, 3, "3".into()).await, Err(Error::NotFound(_))));
    assert!(keys(store, "", None, 9).await.is_empty());
}

/// Completing an upload that is gone gets a final answer by the second try.
async fn assert_ends(store: &dyn Store, upload: &Upload, tags: &[String]) {
    let ended = match store.complete_upload(upload, tags).await {
        Err(Error::Unavailable(_)) => store.complete_upload(upload, tags).await,
        ended => ended,
    };
    assert!(matches!(ended, Err(Error::NotFound(_) | Error::UploadBroken(_))), "{ended:?}");
    assert!(!(store.completes_atomically() && store.upload_exists(upload).await.unwrap()));
}

async fn a_completion_spares_an_object_that_has_its_key(store: &dyn Store) {
    let (upload, tags) = filled(store, "out/a", "id").await;
    store.put("out/a", "another's".into(), Always).await.unwrap();
    assert!(matches!(store.complete_upload(&upload, &tags).await, Err(Error::Changed(_))));
    assert_eq!(store.get("out/a").await.unwrap().unwrap().0, "another's");
    assert_eq!(store.written_by("out/a", "id").await.unwrap(), Found::Other);

    // Once the key is free, the upload either makes its object or says that it never will.
    store.delete("out/a", None).await.unwrap();
    let expected = match store.complete_upload(&upload, &tags).await {
        Ok(()) => Found::Ours,
        Err(Error::NotFound(_) | Error::UploadBroken(_)) => Found::Absent,
        Err(error) => panic!("{error:?}"),
    };
    assert_eq!(store.written_by("out/a", "id").await.unwrap(), expected);
}

async fn an_aborted_upload_never_appears(store: &dyn Store) {
    let (upload, tags) = filled(store, "out/a", "id").await;
    for _ in 0..2 {
        store.abort_upload(&upload).await.unwrap();
        assert_ends(store, &upload, &tags).await;
    }
    assert!(keys(store, "", None, 9).await.is_empty());
}

async fn an_object_shows_the_write_id_of_its_upload(store: &dyn Store) {
    let found =
        async |key| join_all(["a-1", "b-2", ""].map(|id| store.written_by(key, id))).await.into_iter().flatten();
    let (stamped, unstamped) = (filled(store, "stamped", "a-1").await, filled(store, "unstamped", "").await);
    assert!(found("stamped").await.eq([Found::Absent; 3]));
    for (upload, tags) in [stamped, unstamped] {
        store.complete_upload(&upload, &tags).await.unwrap();
    }
    assert!(found("stamped").await.eq([Found::Ours, Found::Other, Found::Ours]));
    assert!(found("unstamped").await.eq([Found::Other, Found::Other, Found::Ours]));
    store.put("stamped", "ours".into(), Always).await.unwrap();
    assert!(found("stamped").await.eq([Found::Other, Found::Other, Found::Ours]));
}

async fn a_probe_passes_and_leaves_nothing(store: &dyn Store) {
    for role in [Role::State, Role::Output] {
        store.check("_sluice/default", role).await.unwrap().require().unwrap();
        assert!(keys(store, "", None, 9).await.is_empty());
    }
}
