/* Part of template.h: spawning, ports and sessions. */
