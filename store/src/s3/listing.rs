//! Lists objects in byte order.

use aws_sdk_s3::{operation::list_objects_v2::builders::ListObjectsV2FluentBuilder, types::Object};

use super::Bucket;
use crate::{Entry, Result};

/// The most keys in one reply.
const PAGE: usize = 1000;

/// What a folder holds directly.
enum Child {
    Object(Entry),
    /// With its last slash.
    Folder(String),
}

impl Child {
    fn key(&self) -> &str {
        match self {
            Self::Object(entry) => &entry.key,
            Self::Folder(folder) => folder,
        }
    }
}

impl Bucket {
    pub(super) async fn list_sorted(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        if !self.quirks.orders_by_folder() {
            let mut entries = self.list_as_served(prefix, after, limit).await?;
            // That reply may have been the store's first.
            if !self.quirks.orders_by_folder() {
                entries.sort_by(|a, b| a.key.cmp(&b.key));
                entries.truncate(limit);
                return Ok(entries);
            }
        }
        self.list_by_folder(prefix, after, limit).await
    }

    pub(super) async fn list_as_served(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        // MinIO answers 501 to a `start-after` from outside the prefix.
        let start = match after {
            Some(after) if after.starts_with(prefix) => Some(self.full(after)),
            Some(after) if after > prefix => return Ok(Vec::new()),
            _ => None,
        };
        let children = self.children(self.listing(prefix).set_start_after(start), prefix, after, limit).await?;
        Ok(children
            .into_iter()
            .filter_map(|child| if let Child::Object(it) = child { Some(it) } else { None })
            .collect())
    }

    /// For a store whose order is not that of the bytes, where a listing that starts or ends midway can miss keys.
    /// Only whole listings are used: of all that has the prefix if that is little, and else of each folder in turn.
    async fn list_by_folder(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        let is_wanted = |key: &str| Some(key) > after;
        let (mut entries, mut ahead) = (Vec::new(), vec![Child::Folder(prefix.to_owned())]);
        while let Some(child) = ahead.pop().filter(|_| entries.len() < limit) {
            match child {
                Child::Object(entry) => entries.extend(is_wanted(&entry.key).then_some(entry)),
                Child::Folder(folder) if is_wanted(&folder) || after.is_some_and(|key| key.starts_with(&folder)) => {
                    let little = limit.max(PAGE);
                    let mut children = self.children(self.listing(&folder), &folder, None, little).await?;
                    if children.len() >= little {
                        children =
                            self.children(self.listing(&folder).delimiter("/"), &folder, None, usize::MAX).await?;
                    }
                    children.sort_by(|a, b| b.key().cmp(a.key()));
                    ahead.extend(children);
                }
                Child::Folder(_) => {}
            }
        }
        Ok(entries)
    }

    fn listing(&self, prefix: &str) -> ListObjectsV2FluentBuilder {
        self.client.list_objects_v2().bucket(&self.name).prefix(self.full(prefix))
    }

    /// Reads the pages of a listing until they have given `limit` keys after `after`.
    async fn children(
        &self,
        request: ListObjectsV2FluentBuilder,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Child>> {
        let own = |key: Option<String>| Some(key?.strip_prefix(&self.prefix)?.to_owned());
        let (mut children, mut token) = (Vec::new(), None);
        while children.len() < limit {
            let page =
                request.clone().max_keys((limit - children.len()).min(PAGE) as i32).set_continuation_token(token);
            let page = page.customize().interceptor(self.quirks.server.clone()).send().await;
            let page = page.map_err(|error| self.explain(prefix, error))?;
            for Object { key, size, e_tag, last_modified, .. } in page.contents.unwrap_or_default() {
                // Consoles make an empty object for a folder.
                if let Some(key) = own(key).filter(|key| **key > *after.unwrap_or_default() && !key.ends_with('/')) {
                    children.push(Child::Object(self.entry(&key, size, e_tag, last_modified)?));
                }
            }
            let folders = page.common_prefixes.unwrap_or_default().into_iter().filter_map(|folder| own(folder.prefix));
            children.extend(folders.filter(|folder| folder != prefix).map(Child::Folder));
            token = page.next_continuation_token.filter(|_| page.is_truncated == Some(true));
            if token.is_none() {
                break;
            }
        }
        Ok(children)
    }
}
