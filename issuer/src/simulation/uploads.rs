//! Multipart uploads in the simulation's bucket: how each kind of store answers, and what its crashes leave.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use sluice_store::{Error, Result, Upload};

use super::bucket::{Contents, version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Completion is atomic. One that meets a taken name or a 409 spoils its upload.
    Aws,
    Minio,
    /// Says of any upload that it exists, and looks at the name before it looks for the upload.
    SeaweedFs,
    /// Wants parts of one size, and ends an upload whose name is taken.
    R2,
    /// Answers 500 to the completion of an upload that is gone, before the client finds out why.
    Ceph,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Aws, Self::Minio, Self::SeaweedFs, Self::R2, Self::Ceph];
}

#[derive(Debug, Default)]
pub struct Begun {
    write_id: String,
    /// What it held when the store lost it or spoiled it. It can no longer be completed.
    harmed: Option<Bytes>,
    has_had_a_500: bool,
    /// Every completion of it is answered with a 500.
    pub is_stuck: bool,
}

/// How far a completion has come when a store that is not atomic crashes.
#[derive(Clone, Copy, Debug)]
pub enum Halfway {
    UploadSpoiled,
    UploadGone,
    /// The upload is still listed, though its parts have gone into the object.
    ObjectMade,
}

impl Halfway {
    pub const ALL: [Self; 3] = [Self::UploadSpoiled, Self::UploadGone, Self::ObjectMade];
}

fn joined(parts: &BTreeMap<u32, Bytes>) -> Bytes {
    parts.values().map(|part| &part[..]).collect::<Vec<_>>().concat().into()
}

impl Contents {
    pub fn begin_upload(&mut self, key: String, write_id: String) -> Upload {
        let id = self.rng.u64(..).to_string();
        self.uploads.insert(id.clone(), BTreeMap::new());
        self.begun.insert(id.clone(), Begun { write_id, ..Begun::default() });
        Upload { key, id }
    }

    /// A lifecycle rule, or the store's own sweep, aborts every upload.
    pub fn sweep_uploads(&mut self) {
        for (id, parts) in std::mem::take(&mut self.uploads) {
            self.begun.entry(id).or_default().harmed.get_or_insert(joined(&parts));
        }
    }

    /// The upload stays, and can never be completed.
    pub fn spoil(&mut self, Upload { key, id }: &Upload) {
        if let Some(parts) = self.uploads.get(id) {
            let data = self.begun.entry(id.clone()).or_default().harmed.get_or_insert(joined(parts));
            self.harmed.insert(key.clone(), data.clone());
        }
    }

    pub fn complete_upload(&mut self, kind: Kind, upload: &Upload, tags: &[String]) -> Result<()> {
        let Upload { key, id } = upload.clone();
        let (begun, is_taken) = (self.begun.entry(id.clone()).or_default(), self.objects.contains_key(&key));
        self.harmed.extend(begun.harmed.clone().map(|data| (key.clone(), data)));
        let Some(parts) = self.uploads.get(&id) else {
            return Err(match kind {
                Kind::SeaweedFs if is_taken => Error::Changed(key),
                Kind::Ceph if std::mem::replace(&mut begun.has_had_a_500, true) => Error::UploadBroken(key),
                Kind::Ceph => Error::Unavailable(format!("{key}: 500 InternalError")),
                _ => Error::NotFound(key),
            });
        };
        if begun.is_stuck {
            return Err(Error::Unavailable(format!("{key}: 500 InternalError")));
        }
        let sizes: HashSet<_> = parts.values().rev().skip(1).map(Bytes::len).collect();
        if begun.harmed.is_some() || (kind == Kind::R2 && sizes.len() > 1) {
            return Err(Error::UploadBroken(format!("{key}: InvalidPart")));
        }
        if is_taken {
            match kind {
                Kind::Aws => self.spoil(upload),
                Kind::R2 => self.lose(upload),
                Kind::Minio | Kind::SeaweedFs | Kind::Ceph => {}
            }
            return Err(Error::Changed(key));
        }
        assert_eq!(parts.values().map(|part| version(part).0).collect::<Vec<_>>(), tags);
        self.objects.insert(key.clone(), joined(parts));
        self.write_ids.insert(key.clone(), begun.write_id.clone());
        self.uploads.remove(&id);
        self.published.push(key);
        Ok(())
    }

    pub fn complete_halfway(&mut self, kind: Kind, upload: &Upload, tags: &[String], halfway: Halfway) {
        match halfway {
            Halfway::UploadSpoiled => self.spoil(upload),
            Halfway::UploadGone => self.lose(upload),
            Halfway::ObjectMade => {
                let parts = self.uploads.get(&upload.id).cloned();
                if self.complete_upload(kind, upload, tags).is_ok() {
                    self.uploads.extend(parts.map(|parts| (upload.id.clone(), parts)));
                    self.spoil(upload);
                }
            }
        }
    }

    fn lose(&mut self, upload: &Upload) {
        self.spoil(upload);
        self.uploads.remove(&upload.id);
    }
}

#[test]
fn each_kind_of_bucket_keeps_the_contract_of_the_real_stores() {
    use super::{Bucket, Client, Faults, simulate};

    for kind in Kind::ALL {
        let open = async |_: &str| Client::new(&Bucket::new("bucket", kind, 1), Faults::default()) as _;
        simulate(sluice_testbed::keeps_the_store_contract(open));
    }
}
