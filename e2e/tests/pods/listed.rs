//! A customer's URL list, from a spreadsheet's CSV to Parquet with a manifest.

use std::{collections::BTreeSet, fs};

use serde_json::Value;
use sluice_crds::v1alpha1::WorkflowPhase;
use sluice_e2e::{run, wait_within};

use crate::stage::{LONG, Stage, crash};

const URLS: usize = 20_000;

const TASKS: &str = r#"
  tasks:
    - name: crawl
      input: {path: inbox/urls.csv, parts: 3}
      spider: {name: listed, startUrl: '"Product URL"'}
      retries: 0
      next: [deliver]
    - name: deliver
      issuer:
        input: {jobs: {target: 'spider:listed', scopeToFlowId: true}}
        itemId: article
        output:
          folder: acme
          format: parquet
          columns: [article, url]
          types: {article: int64}
          manifest: _manifest.json
"#;

#[test]
fn every_listed_url_is_delivered_once_though_a_pod_is_killed_and_the_list_is_replaced() {
    let Some(stage) = Stage::new("listed") else { return };
    fs::write(stage.pages.path().join("p"), "").unwrap();
    let url = |article: usize| format!("{}/p?n={article}", stage.site_url);
    let rows: String = (0..URLS).map(|article| format!("{article};{};\r\n", url(article))).collect();
    let list = stage.key("inbox/urls.csv");
    stage.s3.put(&list, format!("\u{feff}Article;Product URL;\r\n{rows};;\r\n").as_bytes());
    stage.deploy("Workflow", "listed", TASKS);

    // Once it has stored items, which its next attempt then stores again.
    let pod = stage.wait_for_pod("sluice.dev/part=1");
    let record = stage.key(&format!("_sluice/{}/jobs/running/{}.json", stage.name, sluice_e2e::name_of(&pod)));
    let has_items = |key: &String| serde_json::from_slice::<Value>(&stage.s3.get(key)).unwrap()["items"] != 0;
    wait_within(LONG, "part 1 to store items", || stage.s3.list(&record).iter().any(has_items).then_some(()));
    stage.s3.put(&list, b"Article;Product URL\r\n");
    crash(&stage, &pod);

    let status = stage.wait_for_end("listed");
    assert_eq!((status.phase, status.tasks[0].attempts), (WorkflowPhase::Succeeded, 4), "{status:?}");
    assert!(status.tasks[1].counts.unwrap().duplicates > 0, "{status:?}");
    let manifest: Value = serde_json::from_slice(&stage.s3.get(&stage.key("acme/_manifest.json"))).unwrap();
    assert_eq!((&manifest["items"], &manifest["complete"]), (&URLS.into(), &true.into()), "{manifest}");
    let files = manifest["files"].as_array().unwrap().iter();
    let files: Vec<_> = files.map(|file| stage.key(&format!("acme/{}", file["name"].as_str().unwrap()))).collect();
    assert_eq!(stage.s3.list(&stage.key("acme/")).len(), files.len() + 1);
    assert!(files.iter().all(|file| stage.s3.get(file).starts_with(b"PAR1")));

    let items = run(&mut stage.sluice_command(&["items", "swf/listed", "deliver"]));
    let mut missing = BTreeSet::from_iter(0..URLS);
    for item in items.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let article = item["article"].as_u64().unwrap() as usize;
        assert!(missing.remove(&article) && item["url"] == url(article), "{item}");
    }
    assert_eq!(missing.len(), 0);
}
