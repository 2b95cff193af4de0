//! The memory limits of a process's control groups. `sysinfo` reads only the topmost group in view,
//! which misses the limit of a systemd unit or a Slurm job.

use std::fs::read_to_string;
use std::path::Path;

/// For each group around this process that has a limit: that, and how much of it is free.
/// `root` is that of the file system.
pub(crate) fn limits(root: &Path) -> Vec<(u64, u64)> {
    let (memberships, mut limits) = (read_to_string(root.join("proc/self/cgroup")), Vec::new());
    for line in memberships.unwrap_or_default().lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        // Cached files count against a group too, but give way.
        let (mount, names) = match controllers {
            "" => ("sys/fs/cgroup", ["memory.max", "anon "]),
            "memory" => ("sys/fs/cgroup/memory", ["memory.limit_in_bytes", "total_rss "]),
            _ => continue,
        };
        // A container may see its own group as the top, and so none of the others.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        limits.extend(groups.filter_map(|group| limit(&root.join(mount).join(group), names)));
    }
    limits
}

fn limit(group: &Path, [file, used]: [&str; 2]) -> Option<(u64, u64)> {
    let limit: u64 = read_to_string(group.join(file)).ok()?.trim().parse().ok()?;
    let statistics = read_to_string(group.join("memory.stat")).unwrap_or_default();
    let used = statistics.lines().find_map(|line| line.strip_prefix(used)?.parse().ok());
    Some((limit, limit.saturating_sub(used.unwrap_or(0))))
}
