from searchfs._execution.backends import is_parallel as is_parallel
