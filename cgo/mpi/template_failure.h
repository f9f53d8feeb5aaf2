/* Part of template.h: surviving the death of a rank. */
