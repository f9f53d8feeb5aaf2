/* Part of template.h: persistent collectives and partitioned messages. */
