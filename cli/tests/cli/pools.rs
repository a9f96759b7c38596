//! A pool that the Workflows of one local run share.

use crate::harness::{Sandbox, manifest};

#[test]
fn the_workflows_of_one_run_take_turns_in_a_pool() {
    let spec = |name: &str| {
        let command = format!(r"sh job.sh {name}\n").repeat(3);
        let tasks = format!(r#"tasks: [{{name: crawl, command: "{command}", retries: 0, uses: {{proxy: 1}}}}]"#);
        manifest("Workflow", name, &format!("pools: {{proxy: {{capacity: 1}}}}\n{tasks}"))
    };
    let sandbox = Sandbox::new();
    sandbox.write("job.sh", "mkdir held && printf $1 >> order && rmdir held").write("m.yaml", spec("a") + &spec("b"));
    sandbox.sluice(&["run", "m.yaml"]).exits(0);
    let mut order: Vec<_> = sandbox.read("order").chars().collect();
    assert_ne!(order[..3], [order[0]; 3], "one Workflow kept the pool");
    order.sort_unstable();
    assert_eq!(String::from_iter(order), "aaabbb");
}
