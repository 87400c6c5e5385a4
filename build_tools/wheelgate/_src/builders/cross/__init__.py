"""What the zig builder needs in order to build for a platform that is not this one."""
