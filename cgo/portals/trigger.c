/* The triggers whose thresholds have been reached. They wait here, since a counter may change within one of
 * the link's callbacks, which may not send. */
#include "internal.h"

Node weft_triggers_due = {&weft_triggers_due, &weft_triggers_due};

int weft_trigger_end_first(Node *list, int cancelled)
{
    if (list_empty(list))
        return 0;
    Trigger *t = OWNER(list->next, Trigger, node);
    list_remove(&t->node);
    t->ni->triggers--;
    t->act(t, cancelled);
    return 1;
}

int weft_trigger_run(void)
{
    return weft_trigger_end_first(&weft_triggers_due, 0);
}
