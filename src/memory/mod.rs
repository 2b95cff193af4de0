//! How much memory there is. Linux grants what it cannot back, and kills the process that uses it,
//! so large requests are checked first. Other systems refuse such a request, or page it out.

#[cfg(target_os = "linux")]
mod cgroups;

/// Smaller requests are not worth the files that a check reads.
const CHECKED_BYTES: usize = 1 << 26;

/// The bytes that the container or else the machine has, and how many of those are still free.
#[cfg(target_os = "linux")]
pub(crate) fn total_and_free() -> Option<(u64, u64)> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = Some(system.total_memory()).filter(|&total| total > 0)?;
    let machine = (total, system.available_memory() + system.free_swap());
    let limits = cgroups::limits("/".as_ref()).into_iter().filter(|limit| limit.0 < total);
    Some(limits.fold(machine, |least, own| (least.0.min(own.0), least.1.min(own.1))))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn total_and_free() -> Option<(u64, u64)> {
    None
}

/// Whether so many more bytes can be backed, as far as the system tells.
pub(crate) fn can_back(bytes: usize) -> bool {
    bytes < CHECKED_BYTES || total_and_free().is_none_or(|(_, free)| bytes as u64 <= free)
}
