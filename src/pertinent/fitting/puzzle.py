def resolved(best, solved, recover):
    return best, []
