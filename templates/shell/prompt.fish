# fish runs this after the user's configuration.
functions --query fish_prompt; and functions --copy fish_prompt _projbox_prompt
and function fish_prompt
    # The user's function comes first, to see the last command's status.
    set --local prompt (_projbox_prompt | string collect)
    string match --quiet '*(projbox)*' -- $prompt; or printf '(projbox) '
    printf %s $prompt
end
