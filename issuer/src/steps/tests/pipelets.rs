//! Pipelets that work.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{Rig, gather, input, numbered};
use crate::block::{BLOCK_BYTES, Mark};

#[tokio::test]
async fn output_is_in_input_order_whichever_call_ends_first() {
    let (rig, body) = (
        Rig::new(),
        "
        def consume(self, item):
            time.sleep(item['n'] * 7 % 5 / 500)
            return [{**item, 'pid': os.getpid()}] * (item['n'] % 3)",
    );
    let made = rig.run(rig.pipelet(body, json!({"workers": 2, "threads": 8})), numbered(300)).await;
    assert_eq!(made.field("n"), (0..300).flat_map(|n| vec![n; n % 3]).collect::<Vec<_>>());
    assert_eq!((made.counts.created, made.counts.filtered), (100, 100));
    assert_eq!(made.commit_points(), numbered(300).iter().map(|block| block.mark).collect::<Vec<_>>());
    assert!(made.field("pid").windows(2).any(|pair| pair[0] != pair[1]));
}

#[tokio::test]
async fn threads_work_at_once_across_blocks_and_inputs() {
    let (rig, body) = (
        Rig::new(),
        "
        all_here = threading.Barrier(50)
        def consume(self, item):
            self.all_here.wait(30)
            return item",
    );
    let inputs = (0..10).flat_map(|_| numbered(10)).collect();
    let made = rig.run(rig.pipelet(body, json!({"threads": 50, "retries": 0})), inputs).await;
    assert_eq!(made.items.len(), 100);
}

#[tokio::test]
async fn consume_multiple_gets_at_most_batch_size_items() {
    let (rig, body) = (
        Rig::new(),
        "
        def consume_multiple(self, items):
            items[:] = [{'size': len(items)}]",
    );
    let made = rig.run(rig.pipelet(body, json!({"batchSize": 3})), numbered(7)).await;
    assert_eq!(made.field("size"), [3, 3, 1]);
}

#[tokio::test]
async fn each_input_goes_whole_through_one_instance_between_its_start_and_end() {
    let (rig, body) = (
        Rig::new(),
        "
        def start_input(self, info):
            self.seen = []
        def consume(self, item):
            time.sleep(0.002)
            self.seen.append(item['n'])
        def end_input(self, info):
            yield {'total': [info['key'], info['source'], info['spider'], len(self.seen)]}",
    );
    let sizes = [20, 0, 9, 30, 1];
    let inputs = sizes.iter().flat_map(|size| input(&format!("in/{size}"), (0..*size).map(|n| json!({"n": n}))));
    let made = rig.run(rig.pipelet(body, json!({"workers": 2, "threads": 4})), inputs.collect()).await;
    assert_eq!(made.field("total"), sizes.map(|size| json!([format!("in/{size}"), "s", null, size])));
    assert_eq!(made.commit_points(), [Mark::End; 5]);
}

#[tokio::test]
async fn what_has_arrived_is_passed_on_while_the_input_is_idle() {
    let rig = Rig::new();
    let steps = rig.start(rig.pipelet("\n def consume_multiple(self, items): pass", json!({}))).await.unwrap();
    let mut made = steps.apply(stream::iter(numbered(3)).map(Ok).chain(stream::pending()).boxed());
    assert_eq!(made.next().await.unwrap().unwrap().items().len(), 3);
}

#[tokio::test]
async fn a_blocked_reader_holds_the_pipelet_back_and_times_nothing_out() {
    let (rig, body) = (
        Rig::new(),
        "
        def consume(self, item):
            with open(here / 'calls', 'a') as calls: calls.write('.')
            return ({'pad': 'x' * 1000} for _ in range(1000))",
    );
    let blocks = rig.stream(rig.pipelet(body, json!({"timeout": "4s", "retries": 0})), numbered(16)).await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    assert!(rig.read("calls").len() < 10, "{}", rig.read("calls"));
    let made = gather(blocks).await.unwrap();
    assert_eq!((made.items.len(), rig.read("calls").len()), (16_000, 16));
    assert!(made.largest_block < 2 * BLOCK_BYTES);
}

#[tokio::test]
async fn results_that_outgrow_memory_come_back_from_disk_in_order() {
    let (rig, body) = (
        Rig::new(),
        "
        def consume(self, item):
            return ({'n': item['n'] * 20 + n, 'pad': 'x' * 1000000} for n in range(20))",
    );
    let made = rig.run(rig.pipelet(body, json!({"threads": 2})), numbered(2)).await;
    let starts = (0..40).map(|n| format!(r#"{{"n":{n},"#));
    assert_eq!(made.items.iter().zip(starts).filter(|(item, start)| item.starts_with(start)).count(), 40);
}

const CONFIGURED: &str = "
    @staticmethod
    def getArguments():
        return [
            {'name': 'size', 'type': 'int', 'default': 3}, {'name': 'unit', 'type': 'string', 'required': True},
            {'name': 'pin_code', 'type': 'int'}, {'name': 'word', 'type': 'password'},
            {'name': 'odd', 'type': 'grid', 'help': ('a stray comma',), 'columns': 2},
        ]
    def consume(self, item):
        if item['n']:
            raise ValueError(repr(self.config))
        return {'config': self.config}";

#[tokio::test]
async fn config_is_checked_before_any_input_is_read() {
    let rig = Rig::new();
    for (settings, said) in [
        (json!({"config": {"unit": "m", "sise": 1}}), r#"did you mean "size"?"#),
        (json!({"config": {"unit": "m", "size": "1"}}), "steps[0].pipelet.config.size: is not an int"),
        (json!({"config": {"unit": 1}}), "put it in quotes"),
        (json!({"config": {"unit": null}}), "config.unit: is missing"),
        (json!({"secrets": {"pin_code": {"name": "shop", "key": "pin"}}}), "in a local run set PIN_CODE"),
        (json!({"config": {"unit": "m"}, "files": "no/such"}), "files: there is no folder no/such"),
    ] {
        let error = rig.start(rig.pipelet(CONFIGURED, settings)).await.err().unwrap().to_string();
        assert!(error.contains(said), "{error}");
    }
}

#[tokio::test]
async fn secrets_and_passwords_reach_the_config_but_no_reject() {
    let rig = Rig::new();
    let config = json!({"unit": "m", "word": "it's\\open", "odd": [1]});
    let secrets = json!({"pin_code": {"name": "shop", "key": "pin"}});
    let mut fields = rig.pipelet(CONFIGURED, json!({"config": config, "secrets": secrets}));
    fields["env"] = json!([{"name": "PIN_CODE", "value": "80421"}]);
    let made = rig.run(fields, numbered(2)).await;
    assert_eq!(
        made.field("config"),
        [json!({"unit": "m", "word": "it's\\open", "odd": [1], "pin_code": 80421, "size": 3})]
    );
    let reason = &made.rejects[0].reason;
    assert!(reason.contains(r#"'word': "[hidden]""#) && reason.contains("'pin_code': [hidden]"), "{reason}");
}

/// A program that knows nothing of the methods, and is as sloppy as programs are.
fn program(script: &str) -> Value {
    let script = format!("import json, sys\nfor line in sys.stdin:\n request = json.loads(line)\n{script}");
    json!({"steps": [{"pipelet": {"command": ["python3", "-u", "-c", script]}}]})
}

#[tokio::test]
async fn a_program_may_print_among_its_replies() {
    let script = " print(line, {'reply': 1}); print('no line break', end='')
 print(json.dumps({'items': [i for i in request['items'] if i['n'] % 2], 'reply': request['call']}))";
    assert_eq!(Rig::new().run(program(script), numbered(10)).await.field("n"), [1, 3, 5, 7, 9]);
}

#[tokio::test]
async fn a_reply_that_is_not_items_fails_only_its_own_item() {
    let script = " bad = [{1: '[oops', 3: '[1]', 5: '{}'}.get(i['n']) for i in request['items']]
 print('{\"reply\": %d, \"items\": %s}' % (request['call'], next(filter(None, bad), json.dumps(request['items']))))";
    let made = Rig::new().run(program(script), numbered(7)).await;
    assert_eq!((made.field("n"), made.rejected_lines()), ([0, 2, 4, 6].map(Value::from).into(), vec![2, 4, 6]));
}
