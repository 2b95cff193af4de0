//! The reader of memory limits, on files laid out as Linux does it. No public call takes their place.

#[path = "../../src/memory/cgroups.rs"]
mod reader;

use std::fs;
use std::path::Path;

fn limits(name: &str, files: &[(&str, &str)]) -> Vec<(u64, u64)> {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
    let limits = reader::limits(&root);
    fs::remove_dir_all(root).unwrap();
    limits
}

#[test]
fn a_job_has_the_limits_of_the_groups_above_it() {
    let files = [
        ("proc/self/cgroup", "0::/slurm/job/step\n"),
        ("sys/fs/cgroup/slurm/job/step/memory.max", "max\n"),
        ("sys/fs/cgroup/slurm/job/memory.max", "1000\n"),
        ("sys/fs/cgroup/slurm/job/memory.stat", "anon_thp 7\nanon 300\nfile 600\n"),
        ("sys/fs/cgroup/slurm/memory.max", "5000\n"),
        ("sys/fs/cgroup/slurm/memory.stat", "anon 4900\n"),
    ];
    assert_eq!(limits("job", &files), [(1000, 700), (5000, 100)]);
}

#[test]
fn a_container_sees_its_group_as_the_top() {
    let second = [("proc/self/cgroup", "0::/\n"), ("sys/fs/cgroup/memory.max", "1000\n")];
    assert_eq!(limits("second", &second), [(1000, 1000)]);
    let first = [
        ("proc/self/cgroup", "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/\n"),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"),
        ("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 1200\ntotal_rss_huge 0\n"),
    ];
    assert_eq!(limits("first", &first), [(1000, 0)]);
}
