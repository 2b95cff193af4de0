//! Tests through the public API. They share one binary, so that the kernels are compiled once.

mod allocation;
mod cases;
#[cfg(target_os = "linux")]
mod cgroups;
mod clocked;
mod identities;
mod kernels;
mod odd_arguments;
mod reference;
mod rows;
#[cfg(feature = "serde")]
mod stored;
mod values;

#[test]
fn values_can_be_shared_between_threads() {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<streamsig::Transform>();
    is_shareable::<streamsig::Algebra>();
    is_shareable::<streamsig::Embedder>();
    is_shareable::<streamsig::RunningSignature>();
    is_shareable::<streamsig::LiveBank<String>>();
    is_shareable::<streamsig::Streams<f32>>();
    is_shareable::<streamsig::Error>();
}
